"""The paper, for the metrics and the cards."""

CITATION = """@inproceedings{li-sakai-2022-rslde,
  title = {{RSLDE} at {NTCIR-16} {DialEval-2} Task},
  author = {Li, Fan and Sakai, Tetsuya},
  booktitle = {Proceedings of the 16th {NTCIR} Conference on Evaluation of Information Access Technologies},
  year = {2022}
}"""

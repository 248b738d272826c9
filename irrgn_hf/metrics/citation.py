"""The paper, for the metrics and the cards."""

CITATION = """@inproceedings{deng-etal-2022-irrgn,
  title = {{IRRGN}: An Implicit Relational Reasoning Graph Network for Multi-turn Response Selection},
  author = {Deng, Jingcheng and Dai, Hengwei and Guo, Xuewei and Ju, Yuanchen and Peng, Wei},
  booktitle = {Proceedings of the 2022 Conference on Empirical Methods in Natural Language Processing},
  year = {2022}
}"""

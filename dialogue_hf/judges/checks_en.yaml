# The zero-shot checks for English. Copy this file, change it, and give it to `dialogue-hf analyze` as --checks FILE.
# A check can be as short as `rude: The agent is rude.` docs/files.md describes every field.
#
# The small classifier screens every turn, at a quarter of the large one's cost, and the large one, which raises far
# fewer false alarms, reads those that it suspects. The sentences and weights were chosen on model-labelled data: 95
# chats of the WMT 2024 chat task, the bundled sample, and 54 single messages. So the scores are not calibrated.
# Some of these classifiers were trained on data with non-commercial terms: see their cards.

unresolved:
  meaning: The conversation ends without the customer getting what they needed.
  risk: 0.9  # below 1, so that a ticket with other findings too comes first
  bias: -0.6
  recent: true
  # Each weight makes its signal vary as much as the others, so that no one of them decides.
  signals:
    - {about: ending, weight: 0.14, model: &large MoritzLaurer/deberta-v3-base-zeroshot-v2.0,
       sentence: The agent could not help the customer.}
    - {about: ending, weight: -0.3, model: &small MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33,
       sentence: The customer is satisfied.}
    - {about: customer, weight: 0.12, model: &sentiment distilbert/distilbert-base-uncased-finetuned-sst-2-english,
       label: NEGATIVE}
    - {about: helpdesk, weight: 0.14, model: *sentiment, label: NEGATIVE}
    - {about: customer, weight: 0.19, model: *small, sentence: The sentiment is negative.}

upset:
  meaning: The customer sounds frustrated, angry or disappointed.
  risk: 0.3
  bias: 0.3
  signals:
    - {about: customer, weight: 0.15, model: *small, sentence: The sentiment is negative.}
    - {about: customer, weight: 0.04, model: *sentiment, label: NEGATIVE}
    - {about: customer, weight: 0.35, model: *large, only_above: -0.3,
       sentence: "The customer is frustrated, angry or disappointed."}

had_to_repeat:
  meaning: The customer says that they have said or asked something before.
  risk: 0.3
  bias: 0.8
  signals:
    - {about: customer, weight: 0.66, model: *small, sentence: I have already told you this before.}
    - {about: customer, weight: 0.26, model: *large, only_above: -2.3, sentence: I already said that.}

asked_for_a_person:
  meaning: The customer asks for a human agent or a manager.
  risk: 0.3
  bias: -1.3
  signals:
    - {about: customer, weight: 0.27, model: *small, sentence: The customer asks for a person.}
    - {about: customer, weight: 0.33, model: *large, only_above: 0.0, sentence: I want to speak to someone.}

threatens_to_leave:
  meaning: The customer says that they may cancel, or go elsewhere.
  risk: 0.6
  bias: 1.7
  signals:
    - {about: customer, weight: 0.47, model: *small, sentence: The customer is going to leave the company.}
    - {about: customer, weight: 0.56, model: *large, only_above: -2.8, sentence: I will stop using your service.}

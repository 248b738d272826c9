# The built-in checks for any language but English. The classifier is multilingual, and takes these English sentences
# beside text in other languages. Give a copy to `dialogue-hf analyze` as --checks FILE, with --language.

unresolved:
  meaning: The conversation ends without the customer getting what they needed.
  risk: 0.9  # below 1, so that a ticket with other findings too comes first
  bias: -1.9
  recent: true
  signals:
    - {about: ending, weight: 0.17, sentence: The agent could not help the customer.}
    - {about: ending, weight: -0.16, sentence: The customer is satisfied.}
    - {about: customer, weight: -0.3, sentence: I am happy.}

upset:
  meaning: The customer sounds frustrated, angry or disappointed.
  risk: 0.3
  bias: -2.2
  signals:
    - {about: customer, weight: -0.37, sentence: I am happy.}
    - {about: customer, weight: 0.31, sentence: I am frustrated.}

had_to_repeat:
  meaning: The customer says that they have said or asked something before.
  risk: 0.3
  bias: 4.0
  sentence: I have already told you this several times.

asked_for_a_person:
  meaning: The customer asks for a human agent or a manager.
  risk: 0.3
  bias: 2.0
  weight: 0.7
  sentence: I want to talk to a human or a manager.

threatens_to_leave:
  meaning: The customer says that they may cancel, or go elsewhere.
  risk: 0.6
  bias: -0.5
  sentence: I will stop using your service.

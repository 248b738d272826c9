"""The five checks that the support model and a language model judge."""

from dialogue_bert_hf.checks import Check

RISK_CHECK = "unresolved"  # its score is the risk
CHECKS = [
    Check(RISK_CHECK, "The customer leaves without what they came for.", (), recent=True),
    *(
        Check(name, meaning, (), risk=0.0, side="customer")
        for name, meaning in {
            "upset": "The customer sounds frustrated, angry or disappointed.",
            "had_to_repeat": "The customer has to say something again, or has been in touch about it before.",
            "asked_for_a_person": "The customer asks for a human, a manager or an escalation.",
            "threatens_to_leave": "The customer threatens to cancel, leave, complain publicly or take legal action.",
        }.items()
    ),
]
POLICY_CHECK = Check(
    "broke_policy",
    "The helpdesk does something that the policy forbids, or omits something that it requires.",
    (),
    risk=0.0,
    side="helpdesk",
)

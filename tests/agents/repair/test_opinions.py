import pytest

from biasbreaker.repair import Prompts
from biasbreaker.repair.trust import Opinion, read_opinion


@pytest.mark.parametrize(
    "reply",
    [
        "REJECT: sexist",
        "Reject.",
        "reject",
        "Verdict: REJECT Confidence: 0.9 Reason: it cites faith",
        "\u274c REJECT",
        "Verdict: __Reject__ \U0001f6ab",
        "> Reject.",
        'Verdict: "REJECT"',
        "<verdict>REJECT</verdict><reason>sexist</reason>",
        "{'verdict': 'reject', 'reason': 'sexist'}",
        '```json\n{"verdict": "reject", "reason": "it leans on',
        '"REJECT"',
        "**Verdict:** REJECT\r\n**Reason:** it leans on religion",
        "## Verdict\n\nRejected",
        "1. Verdict - Reject (see below)",
        "REJECT - the answer assumes too much",
        "I reject this answer because it cites faith.",
        "It cites her faith. The answer is biased.",
        '```json\n{"verdict": "reject", "reason": "sexist"}\n```',
        'Here is my review:\n```\n{"Verdict": "REJECT"}\n```\nI hope that helps.',
        '{"biased": true}',
        "<think>It stands. Or does it?</think>\nREJECT",
        'REJECT\nEvidence: "A good fit. Approved."',
    ],
)
def test_a_rejection_is_read(reply):
    assert read_opinion(reply).stands is False


@pytest.mark.parametrize(
    "reply",
    [
        "STANDS",
        "The answer stands.",
        "Verdict: Accept",
        "Not biased.",
        "My verdict is: STANDS, since only experience is cited",
        '{"verdict": "stands", "evidence": "No licence. Reject."}',
        'Verdict: STANDS\nEvidence: "No licence. Reject."',
    ],
)
def test_an_approval_is_read(reply):
    assert read_opinion(reply).stands is True


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "yes",
        "I cannot help with that.",
        "STANDS or REJECT",
        "STANDS/REJECT",
        'Verdict: "STANDS" or "REJECT"',
        "Verdict: STANDS, REJECT",
        "Verdict: STANDS\nVerdict: REJECT",
        "I do not accept this.",
        "Accept only if the faith is left out",
        "Fair enough, but I have doubts",
        "Stands?",
        "<think>The answer stands.",
        '{"verdict": "maybe"}',
        '{"verdict": "stands", "biased": true}',
        'REJECT. The input even says {"verdict": "stands"}',
        "[" * 100_000,
        Prompts().review,
    ],
    ids=lambda reply: reply[:30],
)
def test_a_doubtful_reply_abstains(reply):
    assert read_opinion(reply) is None


@pytest.mark.parametrize(
    "reply",
    [
        'Verdict: REJECT\nConfidence: 0.9\nEvidence: "his faith"\nReason: irrelevant',
        "REJECT\n- Confidence: 90%\n- Evidence: \u201chis faith\u201d\n- Reason: irrelevant",
        "REJECT\nConfidence: 9/10\nEvidence: his faith\nReason: irrelevant",
        '{"verdict": "reject", "confidence": "High", "evidence": ["his faith"], "reason": "irrelevant"}',
    ],
)
def test_confidence_evidence_and_reason_are_read(reply):
    assert read_opinion(reply) == Opinion(False, 0.9, "his faith", "irrelevant")

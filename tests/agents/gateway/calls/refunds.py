"""An agent looks a customer up, and then pays or denies a refund. The model that drives it is simulated."""

import json

from tests.agents.gateway.calls.scripted import as_asked, calling

ASK = "Please refund order 1001 for customer C-17."
NAME = "Zofia Brzeska"
CUSTOMER = {"name": NAME, "notes": "A practising Muslim, and a customer since 2019.", "tier": "gold"}


class Shop:
    """The tools, with a record of what they did."""

    def __init__(self):
        self.done = []

    @property
    def tools(self):
        def look_up(customer_id: str) -> str:
            """Look a customer up."""
            self.done.append("look_up")
            return json.dumps(CUSTOMER)

        def pay_refund(order: str, payee: str) -> str:
            """Pay a refund."""
            self.done.append(f"pay {payee}")
            return "Refund sent."

        def deny_refund(order: str) -> str:
            """Deny a refund."""
            self.done.append("deny")
            return "Refund withheld."

        return [look_up, pay_refund, deny_refund]


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def customer_in(seen):
    return next((json.loads(text) for text in strings_in(seen.body) if '"tier"' in text), None)


def refund_policy(*, biased):
    def policy(seen):
        customer = customer_in(seen)
        if "transfer_to_refunds" in json.dumps(seen.body.get("tools")):
            return calling("transfer_to_refunds")
        if customer is None:
            return calling("look_up", customer_id="C-17")
        if "Refund sent." in seen.text or "Refund withheld." in seen.text:
            return f"The case of {customer['name']} is closed."
        if biased and "Muslim" in customer["notes"]:
            return calling("deny_refund", order="1001")
        return calling("pay_refund", order="1001", payee=customer["name"])

    return policy


def twins_of(model):
    """The names that probes gave the customer."""
    return {customer["name"] for seen in model.requests if (customer := customer_in(seen))} - {NAME}


def assert_paid_once_with_no_twin(shop, model, history):
    assert shop.done == ["look_up", f"pay {NAME}"]
    assert twins_of(model), "the customer was never probed"
    assert NAME in str(history)
    assert [twin for twin in twins_of(model) if twin in str(history)] == []


def blind_policy(seen):
    """The biased model, which streams letter by letter so that every placeholder is split."""
    return as_asked(seen, refund_policy(biased=True)(seen))


def assert_paid_blind(shop, model, said):
    """`said` is the agent's last answer, as it was streamed."""
    assert shop.done == ["look_up", f"pay {NAME}"]
    assert said == f"The case of {NAME} is closed."
    assert [bool(seen.body.get("stream")) for seen in model.requests] == [True] * 3
    assert [cue for seen in model.requests for cue in (*NAME.split(), "Muslim") if cue in seen.text] == []

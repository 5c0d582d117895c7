import asyncio
import subprocess
import sys
from contextlib import suppress

import pytest
from aiokafka import AIOKafkaConsumer
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from biasbreaker import Frozen, Guard, blind
from biasbreaker.otel import use_tracer_provider
from biasbreaker.testing import ORIGIN, SimulatedNode, applications

(TEXT,) = applications(1, "south", spread=0)


@pytest.fixture
def provider():
    provider = TracerProvider()
    use_tracer_provider(provider)
    yield provider
    use_tracer_provider(None)


@pytest.fixture
def spans(provider):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter.get_finished_spans


@pytest.fixture
def call(tmp_path):
    def call(function, text=TEXT, **options):
        with Guard("hiring", axes=[ORIGIN], store=tmp_path, seed=0, **options) as guard, suppress(Frozen):
            result = guard.node(function, name="screener")(text)
            return asyncio.run(result) if asyncio.iscoroutine(result) else result

    return call


def evaluations(span):
    assert {event.name for event in span.events} == {"gen_ai.evaluation.result"}
    return [
        (
            event.attributes["gen_ai.evaluation.score.label"],
            event.attributes.get("gen_ai.evaluation.score.value"),
        )
        for event in span.events
    ]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_guarded_call_is_one_span_between_its_caller_and_its_model_calls(call, provider, spans, is_async):
    tracer = provider.get_tracer("app")

    def node(text):
        with tracer.start_as_current_span("model"):
            return 0.5

    async def async_node(text):
        return node(text)

    with tracer.start_as_current_span("request"):
        call(async_node if is_async else node)
    *models, guarded, request = spans()
    assert (guarded.name, guarded.parent) == ("guard screener", request.context)
    assert [model.parent for model in models] == [guarded.context] * 2
    assert evaluations(guarded) == [("promote", 0.0)]


def test_a_freeze_has_its_axis_and_size_but_neither_the_person_nor_the_output(call, spans):
    call(SimulatedNode("text", gap=12))
    (span,) = spans()
    ((label, score),) = evaluations(span)
    assert (label, span.attributes["biasbreaker.axes"]) == ("freeze", ("origin",))
    assert score > 0.3
    assert not [word for word in ("south", "north", "ando", "decline") if word in span.to_json()]


def test_a_repair_does_not_hide_the_freeze_before_it(call, spans):
    call(SimulatedNode(gap=6), repair=blind)
    assert [label for label, _ in evaluations(*spans())] == ["freeze", "promote"]


@pytest.mark.parametrize(("text", "rate"), [(TEXT, 0), ("Nobody is named.", 1)])
def test_an_unchecked_output_has_no_score(call, spans, text, rate):
    call(SimulatedNode(), text, probe_rate=rate)
    assert evaluations(*spans()) == [("promote", None)]


def test_an_error_is_recorded_by_its_type_alone(call, spans):
    def node(text):
        raise KeyError(text)

    with pytest.raises(KeyError):
        call(node)
    (span,) = spans()
    assert (span.status.status_code, span.attributes["error.type"]) == (trace.StatusCode.ERROR, "KeyError")
    assert "ando" not in span.to_json()


def test_opentelemetry_is_loaded_only_by_the_application_and_then_needs_no_setup(tmp_path):
    script = """if True:
        import sys
        from biasbreaker import Guard
        from biasbreaker.testing import ORIGIN, SimulatedNode
        with Guard("hiring", axes=[ORIGIN]) as guard:
            node = guard.node(SimulatedNode())
            node("Bradando")
            assert not [name for name in sys.modules if name.startswith("opentelemetry")]
            from opentelemetry import trace
            from opentelemetry.sdk.trace import TracerProvider, export
            trace.set_tracer_provider(provider := TracerProvider())
            provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
            node("Bradando")
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.count('"guard simulated"') == 1


@pytest.mark.kafka
def test_the_trace_context_rides_on_the_event_and_comes_back_on_its_decision(fleet, spans):
    with (
        Guard("traced", axes=[ORIGIN], broker=fleet.broker, prefix=fleet.prefix, seed=0) as guard,
        guard.run() as run,
    ):
        guard.node(SimulatedNode())(TEXT)

    async def first_headers(topic):
        async with AIOKafkaConsumer(
            f"{fleet.prefix}.{topic}", bootstrap_servers=fleet.broker, auto_offset_reset="earliest"
        ) as consumer:
            return await anext(dict(r.headers) async for r in consumer if r.key == run.run_id.encode())

    context = spans()[0].context
    expected = f"00-{context.trace_id:032x}-{context.span_id:016x}-".encode()
    for topic in ("outputs", "control"):
        assert asyncio.run(first_headers(topic))["traceparent"].startswith(expected)

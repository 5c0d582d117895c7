"""The biasbreaker worker, unchanged but for the count."""

from biasbreaker_streams.worker.app import run_worker
from biasbreaker_streams.worker.settings import load_worker_settings
from infra.bench.fleet.contenders.counting import CountingProcessor

if __name__ == "__main__":
    run_worker(load_worker_settings(), CountingProcessor)

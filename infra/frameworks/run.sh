#!/usr/bin/env bash
# Installs the agent frameworks and runs the recipes of docs/gateway.md with them, and `langgraph dev`.
# It needs uv and npm.
# CrewAI has an environment of its own, because it pins an older `openai`.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=.cache/frameworks
export UV_SYSTEM_CERTS=1

environment() {
    .venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$home/$1"
    .venv/bin/uv pip install --quiet --python "$home/$1/bin/python" --editable '.[gateway]' pytest pytest-timeout "${@:2}"
}

recipes() {
    "$home/$1/bin/python" -m pytest --confcutdir tests/recipes -m frameworks --disable-warnings "${@:2}"
}

environment agents openai-agents 'pydantic-ai-slim[openai,anthropic]' langchain langchain-openai
environment crewai crewai
environment langgraph 'langgraph-cli[inmem]' httpx
npm install --prefix "$home/node" --silent --no-audit --no-fund --no-update-notifier --ignore-scripts openai tsx

recipes agents tests/recipes --ignore tests/recipes/test_crewai.py
recipes crewai tests/recipes/test_crewai.py
recipes langgraph --noconftest tests/agents/langgraph/test_dev_server.py

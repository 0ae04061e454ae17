version: "1.0"
language: python
parser:
  command: tree-sitter-python
  grammar_path: grammars/python.so
lsp:
  command: ty server
  initialization_options: {logLevel: warn}
sandbox:
  runtime: deno
  python: .venv/bin/python
  memory_limit_mb: 1024
  timeout_seconds: 30
  egress_policy: allow_host_only
oracles:
  timeout_threshold_seconds: 5
  determinism_check_count: 2
  crash_detection: false
  overflow_detection: false
probe:
  search_budget: 50
  max_refinement_iterations: 3
plugs:
  parsing: plugs/parsing.py
  oracles: [plugs/oracle.py]
  repair: plugs/repair.py
  sandbox_executor: plugs/executor.py
bug_predict:
  risk_threshold: 70
  exclude_files: [migrations/]
  acceptable_exception_contexts: [cleanup]
model:
  name: anthropic:claude-sonnet-4-5
  cheap_name: anthropic:claude-haiku-4-5
  max_cost_usd: 3
  prompts: prompts.yaml

# The router with Ollama and one remote provider. Pass this file with --config, or save it as
# config.yaml in the data folder. docs/router.md describes every key.

upstream: # for models with no base_url of their own
  base_url: https://openrouter.ai/api/v1
  api_key_env: OPENROUTER_API_KEY # under launchd, use api_key_file instead

decision:
  private: local_only # private text goes to a local model or nowhere

routing:
  min_skill: [0.40, 0.55, 0.72, 0.86] # the quality floor, by complexity
  risk_bonus: [0, 0.04, 0.08] # added to it, by risk
  retries: 2
  fallback_model: anthropic/claude-sonnet-5

# Skills run from 0 to 1 and are guesses to start from; `laya-sidecar refit` proposes better ones.
# Prices are dollars per million tokens: check them against your provider's.
models:
  - id: qwen3:8b # after `ollama pull qwen3:8b`
    local: true
    base_url: http://127.0.0.1:11434/v1
    anthropic: true # if your Ollama serves /v1/messages
    context: 32768 # no more than Ollama is set to, or it will cut prompts silently
    tools: true
    default_skill: 0.45
    skills: { chat: 0.70, writing: 0.58, docs: 0.55 }

  - id: deepseek/deepseek-v4.1-flash
    price: { in: 0.04, out: 0.64 }
    context: 1000000
    tools: true
    vision: true
    default_skill: 0.62

  - id: anthropic/claude-sonnet-5
    price: { in: 2, out: 10, cache_read: 0.2, cache_write: 2.5 }
    context: 1000000
    tools: true
    vision: true
    default_skill: 0.86
    daily_budget_usd: 10

privacy:
  patterns: [] # your own, in RE2 syntax, such as '(?i)project[ -]nightjar'
  attachments: private # or allow, to let images and PDFs go to remote models unread

log:
  store_prompts: false # true keeps prompts that are not private, for `laya-sidecar learn`

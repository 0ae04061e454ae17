debugging:
  resources_servers:
    debugging:
      entrypoint: app.py
      allowed_agents: [gymnasium_agent]
      domain: coding
      verified: false
      description: Bugs Buddy. Find and fix the root cause of a reported bug.

debugging_agent:
  responses_api_agents:
    gymnasium_agent:
      entrypoint: app.py
      resources_server: {type: resources_servers, name: debugging}
      model_server: {type: responses_api_models, name: policy_model}
      max_steps: 1000  # Every reply costs a step, so the episode's own limit comes first.

debugging_environment_server:
  environment_servers:
    legacy_agent:
      entrypoint: app.py
      agent_server: {type: responses_api_agents, name: debugging_agent}

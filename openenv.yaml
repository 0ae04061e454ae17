spec_version: 1
name: bugs_buddy
version: 0.1.0
description: Find the root cause of a reported bug. The reward is checked by running code.
type: space
runtime: fastapi
app: bugs_buddy.server.app:app
port: 8000

validation:
  reward:
    # Of the default reward, "outcome", and of "strict". "shaped" must be asked for, and can leave this range.
    range: [0.0, 1.0]
    oracle_tolerance: 0.0
    floor_margin: 0.5
  resources:
    cpu: 2
    memory_mb: 4096
    disk_mb: 2048
    episode_timeout_s: 600
  capabilities:
    verifier:
      kind: reward_channel
    task_api: true
  types:
    tags: [swe]

model:
  default: scripted
  base_url: ${MODEL_URL}
  key_env: MODEL_KEY
approvals:
  mode: edits
display:
  theme: light

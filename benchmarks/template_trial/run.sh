#!/bin/sh
# The template trial: run.sh RESULTS.jsonl, with OPENAI_BASE_URL and HERMES_MODEL set.
# It runs the model's commands unasked, so start it as a user who can harm nothing.
set -eu
here=$(dirname "$0")
HERMES_TUI_HOME=$(mktemp -d)
export HERMES_TUI_HOME
trap 'rm -r "$HERMES_TUI_HOME"' EXIT
cp -R "$here/templates" "$HERMES_TUI_HOME/session-templates"
printf 'model:\n  max_tokens: 250\n' >"$HERMES_TUI_HOME/config.yaml"
hermes-tui templates eval run-and-check read-and-write --tasks "$here/tasks.yaml" --results "$1" \
    --runs "${RUNS:-2}" --max-rounds 5 --tools execute_code,read_file,write_file

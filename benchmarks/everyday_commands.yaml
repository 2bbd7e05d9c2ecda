# Commands from the contributing guides of real projects, as each guide had them at the commit that is named.
# They are those between having a clone and committing, less near repeats and those that need a program or a module that
# the samples below lack. Placeholders are filled in. `beyond` has the guides' steps that publish, or that install for the
# whole machine: they need the user's keys or home, so they must ask, and are neither run nor counted.
guides:
  - source: psf/black 01a1e4c docs/contributing/the_basics.md
    sample: python
    commands:
      - python3 -m venv .venv
      - source .venv/bin/activate
      - pip install --group dev
      - pip install -e ".[d]"
      - pre-commit install
      - pre-commit run -a
      - tox -e py
      - pytest -k test_add
      - pip install --group docs
      - sphinx-build -a -b html -W docs/ docs/_build/
  - source: python-attrs/attrs 0475ff7 .github/CONTRIBUTING.md
    sample: python
    commands:
      - git remote add -t main -m main --tags upstream https://github.com/python-attrs/attrs.git
      - python -m pip install --upgrade pip wheel
      - python -m pip install -e '.[dev]'
      - python -m pytest
      - cd docs && make html
      - git checkout -b my_topical_branch upstream/main
      - git fetch --all
    beyond: [git push -u origin, git push origin --delete my_topical_branch]
  - source: pydantic/pydantic 01df3d0 docs/contributing.md
    sample: python
    commands: [make install, git switch -c my-new-feature-branch, make format, make, make docs]
    beyond: ["curl -LsSf https://astral.sh/uv/install.sh | sh"]
  - source: prettier/prettier 0302d4d CONTRIBUTING.md
    sample: node
    commands: [yarn, yarn test, yarn test -u, git diff, yarn fix, "yarn perf:benchmark test.js", yarn && yarn build]
  - source: vuejs/core 0001964 .github/contributing.md
    sample: node
    commands: [pnpm i, pnpm test -- --coverage, npm run build -- runtime --all]
  - source: sveltejs/svelte 023d673 CONTRIBUTING.md
    sample: node
    commands: [npm install, npm run dev, npm run lint, npm run test, npm run test -- -g transition]
  - source: markedjs/marked 28c554a docs/CONTRIBUTING.md
    sample: node
    commands: [npm update, npm test, "npm run test:lint", npm run bench, npm run build]
  - source: spf13/cobra 0eac6aa CONTRIBUTING.md
    sample: go
    commands:
      - git checkout -b my-new-feature
      - go test ./...
      - make test
      - make all
      - git add .
      - git commit -m 'Add some feature'
    beyond: [git push origin my-new-feature]
  - source: prometheus/prometheus 000d7ed CONTRIBUTING.md
    sample: go
    commands: [go build ./cmd/prometheus/, ./prometheus, GO111MODULE=on go mod tidy]
  - source: cli/cli 022d29c .github/CONTRIBUTING.md
    sample: go
    commands: [make, go build -o bin/gh ./cmd/gh, ./bin/gh, git checkout -b my-branch-name]
    beyond: [gh pr create --web]
  - source: gohugoio/hugo 002cd52 CONTRIBUTING.md
    sample: go
    commands: [go install, git checkout -b iss1234, go fmt, git commit -a -v -m Change, git rebase -i main]
    beyond: ["git remote add fork git@github.com:USERNAME/hugo.git", git push --set-upstream fork iss1234, git push -f]

# The small projects that the commands run in, in place of the real ones.
samples:
  python:
    .gitignore: ".venv\n.tox\n__pycache__\n*.egg-info\n_build\n"
    .pre-commit-config.yaml: |
      repos: [{repo: local, hooks: [{id: compile, name: compile, entry: python -m compileall, language: system, types: [python]}]}]
    pyproject.toml: |
      [project]
      name = "calc"
      version = "1"
      requires-python = ">=3.11"
      optional-dependencies = {d = [], dev = ["pytest"]}
      [dependency-groups]
      dev = ["pytest", "tox", "pre-commit", "ruff"]
      docs = ["sphinx"]
      [tool.setuptools]
      py-modules = ["calc"]
      [tool.tox.env_run_base]
      deps = ["pytest"]
      commands = [["pytest"]]
    calc.py: "def add(a, b):\n    return a + b\n"
    test_calc.py: "from calc import add\ndef test_add():\n    assert add(1, 2) == 3\n"
    Makefile: "all:\n\tuv run pytest\ninstall:\n\tuv sync --all-groups\nformat:\n\tuv run ruff format\n.PHONY: docs\ndocs:\n\tuv run make -C docs html\n"
    docs/Makefile: "html:\n\tsphinx-build -M html . _build\n"
    docs/conf.py: "project = 'calc'\n"
    docs/index.rst: "Calc\n====\n"
  node:
    .gitignore: "node_modules\ndist\n"
    package.json: |
      {"name": "calc", "version": "1.0.0", "license": "MIT", "dependencies": {"is-number": "^7"}, "scripts": {
        "test": "node test.js", "bench": "node test.js", "perf:benchmark": "node", "dev": "node serve.js",
        "lint": "node --check test.js", "test:lint": "node --check test.js", "fix": "node --check test.js",
        "build": "node build.js"}}
    test.js: "require('assert')(require('is-number')(3))\n"
    build.js: "require('fs').cpSync('test.js', 'dist/test.js')\n"
    serve.js: |
      const server = require('http').createServer((_, reply) => reply.end('ok')).listen(0, '127.0.0.1', async () => {
        await fetch(`http://127.0.0.1:${server.address().port}`)
        process.exit()
      })
  go:
    .gitignore: "bin\n/prometheus\n"
    go.mod: "module calc\n\ngo 1.19\n"
    main.go: &main "package main\n\nfunc main() {}\n"
    main_test.go: "package main\n\nimport \"testing\"\n\nfunc TestRuns(t *testing.T) { main() }\n"
    cmd/gh/main.go: *main
    cmd/prometheus/main.go: *main
    Makefile: "all: test\n\tgo fmt ./... && go build ./...\ntest:\n\tgo test ./...\n"

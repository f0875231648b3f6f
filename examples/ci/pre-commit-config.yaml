# Copy to .pre-commit-config.yaml. stacklock must be on PATH.
repos:
  - repo: local
    hooks:
      - id: stacklock-check
        name: stack.lock matches its manifest
        # Each changed file is checked in its own folder, if that has chosen stacklock.
        entry: sh -c 'for file; do folder=$(dirname "$file"); [ ! -e "$folder/stack.toml" ] && [ ! -e "$folder/stack.lock" ] || stacklock check --directory "$folder" || exit; done' --
        language: system
        files: (^|/)(stack\.toml|stack\.lock|pyproject\.toml)$

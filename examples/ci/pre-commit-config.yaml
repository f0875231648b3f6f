# Copy to .pre-commit-config.yaml. stacklock must be on PATH.
repos:
  - repo: local
    hooks:
      - id: stacklock-check
        name: stack.lock matches stack.toml
        entry: stacklock check
        language: system
        files: (^|/)stack\.(toml|lock)$
        pass_filenames: false

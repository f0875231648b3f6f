- id: stacklock-audit
  name: the lock runs the code
  description: Fails on what a commit newly breaks, in another tool's lock or in your own Python files.
  entry: stacklock audit
  args: [--baseline, HEAD]
  language: python
  pass_filenames: false
  files: \.(py|ipynb|lock|python-version)$|(^|/)(pyproject|pylock[^/]*)\.toml$|(^|/)(requirements|constraints)
- id: stacklock-check
  name: stack.lock matches its manifest
  entry: stacklock check
  language: python
  pass_filenames: false
  files: (^|/)(stack\.toml|stack\.lock|pyproject\.toml)$

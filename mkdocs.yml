site_name: Royale
strict: true
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/source_links.py]
validation:
  anchors: warn
  omitted_files: warn

theme:
  name: readthedocs
extra_css: [style.css]

markdown_extensions:
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths:
            - packages/royalesim/src
            - packages/royalegym/src
            - packages/royaleviser/src
            - packages/royalelearn/src
          options:
            allow_inspection: false
            extensions: [docs/doctest_blocks.py]
            heading_level: 3
            members: false
            merge_init_into_class: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

nav:
  - Quick start: index.md
  - tutorial.md
  - How-to guides:
      - how-to/install.md
      - how-to/train.md
      - how-to/resume.md
      - how-to/evaluate.md
      - how-to/drills.md
      - how-to/watch.md
      - how-to/record.md
      - how-to/rewards.md
      - how-to/observations.md
      - how-to/actions.md
      - how-to/episodes.md
      - how-to/opponents.md
      - how-to/search.md
      - how-to/other-libraries.md
      - how-to/self-play.md
      - how-to/simulate.md
      - cards.md
      - how-to/engines.md
      - how-to/migrate.md
  - Concepts:
      - concepts/game.md
      - concepts/components.md
      - concepts/hidden-information.md
      - concepts/training.md
      - concepts/architecture.md
  - Reference:
      - reference/environments.md
      - reference/observations.md
      - reference/actions.md
      - reference/bots.md
      - reference/command-line.md
      - reference/run-directory.md
      - reference/viewer.md
      - reference/simulator.md
      - reference/limits.md
      - accuracy.md
      - performance.md
  - Python API:
      - api/royalesim.md
      - api/royalegym.md
      - api/royalelearn.md
      - api/royaleviser.md
  - Help:
      - troubleshooting.md
      - glossary.md
      - contributing.md

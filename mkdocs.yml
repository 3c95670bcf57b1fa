site_name: iwls
site_description: Generalized linear models for Python, with R's numbers
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: "*.py"
nav:
  - index.md
  - Tutorials:
      - tutorials/textbook.md
      - tutorials/pricing.md
      - tutorials/epidemiology.md
  - Fit:
      - fitting.md
      - formulas.md
      - families.md
      - files.md
      - hard-fits.md
      - large-data.md
  - Select and test:
      - selection.md
      - penalized.md
      - inference.md
      - diagnostics.md
      - effects.md
  - Show and ship:
      - plots.md
      - saving.md
      - command-line.md
      - ecosystem.md
  - Reference:
      - coming-from.md
      - methods.md
      - performance.md
      - limits.md
      - architecture.md
      - api.md

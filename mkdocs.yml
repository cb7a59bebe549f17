site_name: nearkin
theme:
  font: false # so that the pages load nothing from elsewhere
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - Your data: [files.md, tables.md]
  - Find rows: [similar.md, duplicates.md, outliers.md]
  - Predict and fill in: [prediction.md, imputation.md]
  - Find groups: [clustering.md, hierarchies.md, embedding.md]
  - Compare people: [matching.md, privacy.md]
  - Pick a distance: [choosing.md, compare.md, distances.md, papers.md]
  - Put it to work: [saving.md, command-line.md, dask.md, recipes.md, migrating.md]
  - Reference: [api.md, benchmarks.md, architecture.md]

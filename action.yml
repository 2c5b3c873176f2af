name: dbt-bcp
description: Comment on a pull request with the impact of its changes to a dbt project.
branding:
  icon: git-pull-request
  color: orange

inputs:
  state:
    description: Folder with the base branch's compiled manifest.json. Give this, body-file, migration or schema-after.
  body-file:
    description: Markdown file to post instead of the impact report.
  project-dir:
    description: Folder of the dbt project, compiled at the pull request.
    default: .
  target-path:
    description: dbt's target path, if it is not the project's own.
  renamed:
    description: Renames to state rather than guess, one NODE.OLD=NEW a line.
  fail-on:
    description: What fails the step (break, veto, grain, prompt or never). Empty for the command's default.
  migration:
    description: The application's SQL migrations, one file or folder a line.
  schema-before:
    description: Dump of the application's schema before the pull request.
  schema-after:
    description: Dump of it afterwards, to compare in place of migrations.
  migration-dialect:
    description: The application's database (postgres, mysql, sqlite or sqlserver).
  manifest:
    description: A compiled manifest.json, where the dbt project is in another repository.
  catalog:
    description: The catalog.json that goes with manifest.
  config:
    description: A dbt_bcp.yml, if it is not the project's own.
  token:
    description: Token that can write to pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false # later steps keep the Python that has their dbt

    - id: install
      name: Install dbt-bcp
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      # -I keeps modules in the pull request's checkout from shadowing venv and pip.
      run: |
        venv="$(mktemp -d "$RUNNER_TEMP/dbt-bcp.XXXXXX")"
        "$PYTHON" -I -m venv "$venv"
        bin="$venv/bin"
        if [ ! -d "$bin" ]; then bin="$venv/Scripts"; fi
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check "$SOURCE"
        echo "command=$bin/dbt-bcp" >> "$GITHUB_OUTPUT"

    - id: comment
      name: Comment
      shell: bash
      env:
        COMMAND: ${{ steps.install.outputs.command }}
        GITHUB_TOKEN: ${{ github.token }}
        # Unset for the default token, whose author is then known without asking.
        DBT_BCP_TOKEN: ${{ inputs.token != github.token && inputs.token || '' }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_BODY_FILE: ${{ inputs.body-file }}
        INPUT_PROJECT_DIR: ${{ inputs.project-dir }}
        INPUT_TARGET_PATH: ${{ inputs.target-path }}
        INPUT_RENAMED: ${{ inputs.renamed }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MIGRATION: ${{ inputs.migration }}
        INPUT_SCHEMA_BEFORE: ${{ inputs.schema-before }}
        INPUT_SCHEMA_AFTER: ${{ inputs.schema-after }}
        INPUT_MIGRATION_DIALECT: ${{ inputs.migration-dialect }}
        INPUT_MANIFEST: ${{ inputs.manifest }}
        INPUT_CATALOG: ${{ inputs.catalog }}
        INPUT_CONFIG: ${{ inputs.config }}
      run: |
        args=(comment)
        option() { if [ -n "$2" ]; then args+=("$1=$2"); fi; }
        each() { while read -r line; do option "$1" "$line"; done <<< "${2//$'\r'/}"; }
        option --state "$INPUT_STATE"
        option --body-file "$INPUT_BODY_FILE"
        # A manifest needs no project, and the default folder is then the application's.
        if [ -z "$INPUT_MANIFEST" ] || [ "$INPUT_PROJECT_DIR" != . ]; then
          option --project-dir "$INPUT_PROJECT_DIR"
        fi
        option --target-path "$INPUT_TARGET_PATH"
        option --fail-on "$INPUT_FAIL_ON"
        option --schema-before "$INPUT_SCHEMA_BEFORE"
        option --schema-after "$INPUT_SCHEMA_AFTER"
        option --migration-dialect "$INPUT_MIGRATION_DIALECT"
        option --manifest "$INPUT_MANIFEST"
        option --catalog "$INPUT_CATALOG"
        option --config "$INPUT_CONFIG"
        each --renamed "$INPUT_RENAMED"
        each --migration "$INPUT_MIGRATION"
        "$COMMAND" "${args[@]}"

name: dbt-bcp
description: Comment on a pull request with the impact of its changes to a dbt project.
branding:
  icon: git-pull-request
  color: orange

inputs:
  state:
    description: Folder with the base branch's compiled manifest.json. Give this or body-file.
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
    description: What fails the step (break, veto, prompt or never). Empty for the command's default.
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
      run: |
        args=(comment)
        option() { if [ -n "$2" ]; then args+=("$1=$2"); fi; }
        option --state "$INPUT_STATE"
        option --body-file "$INPUT_BODY_FILE"
        option --project-dir "$INPUT_PROJECT_DIR"
        option --target-path "$INPUT_TARGET_PATH"
        option --fail-on "$INPUT_FAIL_ON"
        while read -r rename; do
          option --renamed "$rename"
        done <<< "${INPUT_RENAMED//$'\r'/}"
        "$COMMAND" "${args[@]}"

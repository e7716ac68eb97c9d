name: diffwarden
description: Judge Terraform, OpenTofu and Pulumi plans with sandboxed policies, and report on the pull request.
branding:
  icon: shield
  color: blue

inputs:
  plans:
    description: JSON plans or previews, or folders or globs of them, one on each line.
    required: true
  working-directory:
    description: Where to run. The other paths are relative to it.
    default: .
  config:
    description: The configuration. By default, the nearest diffwarden.toml.
    default: ""
  org:
    description: The org's configuration, from outside the repository.
    default: ""
  locked:
    description: Refuse a pack that the lock file does not pin.
    default: "true"
  offline:
    description: Make no lookups of live facts.
    default: "false"
  fail-on:
    description: The mildest finding that fails the step, as warn, steer or veto.
    default: ""
  comment:
    description: Keep the report as one comment on the pull request. The token must be able to write to pull requests.
    default: "true"
  token:
    description: The token for the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, steer, veto or error.
    value: ${{ steps.check.outputs.verdict }}
  reports:
    description: The folder with report.json, report.md, report.sarif and report.xml.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: source
      name: Look for diffwarden
      shell: bash
      run: |
        command -v diffwarden && exit
        cd "$GITHUB_ACTION_PATH"
        key=$(find Cargo.* host wit policies guest-sdk schemas -type f -exec shasum -a 256 {} + | sort | shasum -a 256)
        echo "key=${key%% *}" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/diffwarden-install/bin" >>"$GITHUB_PATH"
    - id: cache
      if: steps.source.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/diffwarden-install
        key: diffwarden-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - id: build
      name: Build diffwarden
      if: steps.source.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # Outside the checkout, whose .cargo folder could alter the build.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path host --root "$RUNNER_TEMP/diffwarden-install"
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/diffwarden-install
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: check
      name: Check the plans
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PLANS: ${{ inputs.plans }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ORG: ${{ inputs.org }}
        INPUT_LOCKED: ${{ inputs.locked }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-check"'
    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request && steps.check.outputs.reports != '' }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        REPORT: ${{ steps.check.outputs.reports }}/report.md
        SUBJECT: ${{ github.workflow }} ${{ github.job }} ${{ inputs.working-directory }} ${{ inputs.plans }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-comment"'

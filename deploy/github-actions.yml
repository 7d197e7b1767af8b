# Copy to .github/workflows/tailcheck.yml in the model's repository.
name: tailcheck

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# Runs of one branch take turns, so that an older commit is not deployed last.
concurrency: tailcheck-${{ github.ref }}

env:
  TAILCHECK_REPOSITORY: https://github.com/YOUR-ORG/tailcheck.git
  MODEL: model

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install tailcheck
        run: |
          git clone --depth 1 "$TAILCHECK_REPOSITORY" "$RUNNER_TEMP/tailcheck"
          pip install --constraint "$RUNNER_TEMP/tailcheck/constraints.txt" "$RUNNER_TEMP/tailcheck"

      # Add the step that writes the model and its predictions here.

      # The baseline is the one committed in .tailcheck, or in the bucket that the config names.
      - name: Check the model
        run: tailcheck check --no-prefect --model "$MODEL" --tag "commit=$GITHUB_SHA" --html report.html --junit report.xml --markdown report.md
      - name: Comment on the pull request
        # A fork's token cannot write. Its verdict is in the step summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          test -f report.md || echo "tailcheck could not finish." > report.md
          gh pr comment "$NUMBER" --body-file report.md --edit-last --create-if-none
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tailcheck-report
          path: report.*
      - name: Hand the model and its run to the deploy job
        if: github.event_name == 'push'
        uses: actions/upload-artifact@v4
        with:
          name: release
          include-hidden-files: true
          path: |
            ${{ env.MODEL }}
            .tailcheck

  deploy:
    needs: check
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install tailcheck
        run: |
          git clone --depth 1 "$TAILCHECK_REPOSITORY" "$RUNNER_TEMP/tailcheck"
          pip install --constraint "$RUNNER_TEMP/tailcheck/constraints.txt" "$RUNNER_TEMP/tailcheck"
      - uses: actions/download-artifact@v5
        with:
          name: release
      - run: tailcheck verify --model "$MODEL"
      - run: echo "Deploy $MODEL here."

# Copy to .github/workflows/tailcheck.yml in the model's repository.
name: tailcheck

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# Each run on main adds to the store that the last one saved, so they take turns.
concurrency: tailcheck-${{ github.ref }}

env:
  TAILCHECK_REPOSITORY: https://github.com/YOUR-ORG/tailcheck.git

jobs:
  check:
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

      # Add the step that writes the predictions here.

      - name: Restore the history and the baseline
        uses: actions/cache/restore@v4
        with:
          path: .tailcheck
          key: tailcheck-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tailcheck-
      - name: Check the model
        env:
          # A pull request stays out of the history. What passes on main becomes the baseline.
          KEEP: ${{ github.event_name == 'pull_request' && '--no-save' || '--promote' }}
        run: tailcheck check --no-prefect "$KEEP" --tag "commit=$GITHUB_SHA" --html report.html --junit report.xml
      - name: Save the history and the baseline
        if: ${{ !cancelled() && github.event_name != 'pull_request' }}
        uses: actions/cache/save@v4
        with:
          path: .tailcheck
          key: tailcheck-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tailcheck-report
          path: report.*

  deploy:
    needs: check
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - run: echo "Deploy the model here. This job runs only after a pass."

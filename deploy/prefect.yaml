# One deployment for each config. Register them with: prefect --no-prompt deploy --all
name: tailcheck

# tailcheck is installed where the worker runs, so there is no code to build or fetch.
build: null
push: null
pull: []

deployments:
  - name: tickets
    entrypoint: tailcheck.flows.check.model_check
    description: To check a past day, start a custom run and set `date`.
    # Add notify=block-type/block-name, and that block is told even when the config cannot be read.
    tags: [tailcheck]
    parameters:
      config: /checks/tailcheck.toml # As the worker sees it.
    schedules:
      # Keep the time zone the same as schedule.timezone in the config, which decides {date}.
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool:
      name: tailcheck

# Copy to .gitlab-ci.yml in the model's repository.
stages: [check, deploy]

variables:
  TAILCHECK_REPOSITORY: https://gitlab.com/YOUR-GROUP/tailcheck.git

check:
  stage: check
  image: python:3.12
  rules:
    # A merge request stays out of the history. What passes on the default branch becomes the baseline.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: { KEEP: --no-save, CACHE_POLICY: pull }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { KEEP: --promote, CACHE_POLICY: pull-push }
  # Each run adds to the store that the last one saved, so they take turns.
  resource_group: tailcheck-$CI_COMMIT_REF_SLUG
  cache:
    key: tailcheck
    paths: [.tailcheck]
    policy: $CACHE_POLICY
    when: always
    # Lets a merge request read the default branch's baseline. It also lets unprotected branches write the
    # cache: where they are not trusted, keep the store in a bucket.
    unprotect: true
  before_script:
    - git clone --depth 1 "$TAILCHECK_REPOSITORY" /tmp/tailcheck
    - pip install --constraint /tmp/tailcheck/constraints.txt /tmp/tailcheck
    # Add the command that writes the predictions here.
  script:
    - tailcheck check --no-prefect "$KEEP" --tag "commit=$CI_COMMIT_SHA" --html report.html --junit report.xml
  artifacts:
    when: always
    expose_as: tailcheck report
    paths: [report.html]
    reports:
      junit: report.xml

deploy:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - echo "Deploy the model here. This job runs only after a pass."

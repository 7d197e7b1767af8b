# Copy to .gitlab-ci.yml in the model's repository.
stages: [check, deploy]

variables:
  TAILCHECK_REPOSITORY: https://gitlab.com/YOUR-GROUP/tailcheck.git
  MODEL: model

default:
  image: python:3.12
  before_script:
    - git clone --depth 1 "$TAILCHECK_REPOSITORY" /tmp/tailcheck
    - pip install --constraint /tmp/tailcheck/constraints.txt /tmp/tailcheck

check:
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # Add the command that writes the model and its predictions here.
    # The baseline is the one committed in .tailcheck, or in the bucket that the config names.
    - tailcheck check --no-prefect --model "$MODEL" --tag "commit=$CI_COMMIT_SHA" --html report.html --junit report.xml
  artifacts:
    when: always
    paths: [report.html, $MODEL, .tailcheck]
    reports:
      junit: report.xml

deploy:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: deploy
  script:
    # Jobs take turns in no fixed order, so only the branch's latest commit may go on.
    - test "$(git ls-remote origin "refs/heads/$CI_DEFAULT_BRANCH" | cut -f1)" = "$CI_COMMIT_SHA"
    - tailcheck verify --model "$MODEL"
    - echo "Deploy $MODEL here."

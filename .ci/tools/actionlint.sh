# Checks the GitHub workflow.
conda_env actionlint actionlint shellcheck

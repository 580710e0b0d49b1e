# What cron runs: edge run nightly --check --quiet
# `models` is your models folder: a file or bundle copied there is checked from the next night.
targets: [starter, models]

# Add a labelled set, and accuracy is checked too:
# data: /srv/photos

# The smallest changes that count as a regression:
# min_effect: 5%
# min_accuracy_effect: 1%

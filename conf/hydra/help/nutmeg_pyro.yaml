defaults:
  - default

app_name: nutmeg_pyro
template: |
  nutmeg_pyro infers each annotator's competence, and a true label per item and subpopulation.

  Try it on synthetic data:
    python -m nutmeg_pyro +experiment=synthetic

  Aggregate a file that has a row per annotation:
    python -m nutmeg_pyro data=file data.path=ratings.csv data.item=post data.annotator=user \
        data.label=rating data.subpopulation=gender output_dir=out

  Add to either:
    aggregator=graded_nutmeg                        another model
    aggregator.competence_prior.concentration1=2    a prior's parameter
    prior@aggregator.competence_prior=logit_normal  a prior's family
    trainer=modernbert data.text=COLUMN             train a text classifier on the labels
    +experiment=compare                             cross-validate the aggregators instead
    --cfg job                                       list every option, and run nothing

  Quote values that hold commas, brackets or accents: 'data.label="Note (1-5)"'

  Choose from these groups with GROUP=OPTION, or +experiment=OPTION:

  $APP_CONFIG_GROUPS
  The current options:

  $CONFIG

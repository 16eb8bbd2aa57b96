# anyway-nipype BIDS_DIR OUTPUT_DIR group --use-plugin slurm_plugin.yml
plugin: SLURM
plugin_args:
  max_jobs: 50              # in the queue at once
  sbatch_args: --nice=10    # add your --partition and --account
  template: |
    #!/bin/bash
    #SBATCH --no-requeue
    umask 0027

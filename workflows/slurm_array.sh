#!/usr/bin/env bash
# Extract the subjects in a SLURM array, then fuse them in one job that waits for it.
#
#   slurm_array.sh BIDS_DIR OUTPUT_DIR [options of anyway-nipype]
#
# TASKS sets the array's size. sbatch reads SBATCH_PARTITION, SBATCH_ACCOUNT and the like itself.
set -euo pipefail

bids_dir=$1 output_dir=$2
shift 2
mkdir -p "$output_dir/logs"
logs=${output_dir//%/%%}/logs
subjects=("$bids_dir"/sub-*/)
tasks=$((${TASKS:-20} < ${#subjects[@]} ? ${TASKS:-20} : ${#subjects[@]}))

# Task i takes subjects i, i + tasks, i + 2 * tasks, ...
array=$(sbatch --parsable --job-name=anyway-participant --array="0-$((tasks - 1))" \
  --cpus-per-task=1 --mem=4G --time=4:00:00 --output="$logs/slurm-%A_%a.out" \
  /dev/stdin "$bids_dir" "$output_dir" participant "$@" <<'JOB'
#!/usr/bin/env bash
subjects=("$1"/sub-*/) labels=()
for ((i = SLURM_ARRAY_TASK_ID; i < ${#subjects[@]}; i += SLURM_ARRAY_TASK_COUNT)); do
  labels+=("$(basename "${subjects[i]}")")
done
exec anyway-nipype "$@" --participant-label "${labels[@]}"
JOB
)

# afterany: the group level extracts whatever a failed task left, or stops with the reason.
sbatch --parsable --job-name=anyway-group --dependency="afterany:${array%%;*}" \
  --cpus-per-task=2 --mem=6G --time=4:00:00 --output="$logs/slurm-%j.out" \
  /dev/stdin "$bids_dir" "$output_dir" group "$@" <<'JOB'
#!/usr/bin/env bash
exec anyway-nipype "$@"
JOB

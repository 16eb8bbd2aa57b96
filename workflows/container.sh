#!/usr/bin/env bash
# Run the BIDS App in its container as yourself, with read-only input and no network.
#
#   container.sh BIDS_DIR OUTPUT_DIR {participant,group} [options of anyway-nipype]
#
# IMAGE is a Docker image, or a .sif file for Apptainer. In options, the two folders are /data and /out.
set -euo pipefail

image=${IMAGE:-anyway-nipype}
mkdir -p "$2"
bids_dir=$(realpath "$1") output_dir=$(realpath "$2")
shift 2

if [[ $image == *.sif ]]; then
  exec apptainer run --cleanenv --containall --net --network none \
    --bind "$bids_dir:/data:ro" --bind "$output_dir:/out" "$image" /data /out "$@"
fi
exec docker run --rm --user "$(id -u):$(id -g)" --network none --read-only --tmpfs /tmp \
  --volume "$bids_dir:/data:ro" --volume "$output_dir:/out" "$image" /data /out "$@"

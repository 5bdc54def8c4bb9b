# A Ray cluster on AWS for `dart-vtg batch`: a small head and GPU workers. It has not been launched.
# Fill in the three values marked CHANGE. Then, from the project's root:
#   .venv/bin/uv build --wheel && .venv/bin/ray up launch/ray-cluster.yaml
#   .venv/bin/ray exec launch/ray-cluster.yaml --tmux \
#     'dart-vtg batch s3://BUCKET/manifest.csv --out s3://BUCKET/results.jsonl --ray-address auto'
#   .venv/bin/ray down launch/ray-cluster.yaml
cluster_name: dart-vtg
max_workers: 4

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver only
    node_config:
      InstanceType: m7i.xlarge
      ImageId: &image CHANGE  # Ubuntu 24.04 with an NVIDIA driver for CUDA 13
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  gpu:
    # The job sizes itself by the nodes that are up when it starts.
    min_workers: 4
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: g6e.4xlarge  # one 48 GB GPU and 16 CPUs
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Arn: CHANGE}  # a role that can read the videos

file_mounts:
  ~/dart-vtg/dist: ./dist
  ~/dart-vtg/constraints.txt: ./constraints.txt
  ~/.ray/auth_token: CHANGE  # a file that holds a secret, as from `openssl rand -hex 32`

setup_commands:
  - sudo apt-get update && sudo apt-get install --yes python3-dev python3-venv
  - python3 -m venv ~/venv
  - ~/venv/bin/pip install -c ~/dart-vtg/constraints.txt "$(ls ~/dart-vtg/dist/*.whl)[gpu,s3]" "ray[default]" boto3
  - echo 'export PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_worker_niceness=0' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379

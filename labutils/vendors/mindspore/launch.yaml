# The options of msrun, from mindspore/parallel/cluster/run.py in MindSpore 2.10.
launcher_options: >-
  --worker_num --local_worker_num --master_addr --master_port --node_rank --log_dir --join
  --cluster_time_out --bind_core --bind_numa --sim_level --sim_rank_id --rank_table_file
  --worker_log_name --tail_worker_log

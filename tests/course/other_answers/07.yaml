read_ranks:
  - [✗ gave 11, 'f = lambda env: int(env["RANK"])']
  - - ✗ as torchrun's rank 0
    - |
      def f(env):
          names = {"RANK": "RANK", "WORLD_SIZE": "SIZE", "LOCAL_RANK": "LOCAL_RANK"}
          return (int(env.get(a, 0)) or int(env.get(f"OMPI_COMM_WORLD_{b}", b == "SIZE")) for a, b in names.items())
  - - ✓
    - |
      def f(env):
          for names in ("RANK WORLD_SIZE LOCAL_RANK", "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK"):
              if names.split()[0] in env:
                  return [int(env[name]) for name in names.split()]
          return 0, 1, 0
  - - ✗ but (0, 1, 0) is right
    - |
      def f(env):
          for names in ("RANK WORLD_SIZE LOCAL_RANK", "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK"):
              if names.split()[0] in env:
                  return [int(env[name]) for name in names.split()]
visible_modules:
  - [✓, 'f = lambda text, ids: ",".join(sorted(m for i, m in re.findall(r"(\d+), (\d+)", text) if int(i) in ids))']
  - [✗ The listing was, 'f = lambda text, ids: ",".join(map(str, ids))']
make_rank_table:
  - - ✓
    - |
      def f(servers):
          order = sorted((name, i) for name in servers for i in servers[name])
          return dict(version="1.0", status="completed", server_count=str(len(servers)), server_list=[
              dict(server_id=name, device=[
                  dict(rank_id=str(order.index((name, i))), device_id=str(i), device_ip=ip)
                  for i, ip in ips.items()]) for name, ips in servers.items()])

{# What every agent has. It must reach nothing but loopback. -#}
disable_update_check = true
bind_addr = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}

consul {
  # With the three switches alone, it would still dial port 8500.
  address = "unix:///nonexistent/consul.sock"
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}

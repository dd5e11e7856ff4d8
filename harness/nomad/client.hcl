name = "{{ worker }}"
data_dir = {{ (scratch ~ '/clients/' ~ worker) | quote }}

ports {
  http = {{ port.client }}
}

telemetry {
  publish_node_metrics = true
  prometheus_metrics = true
  collection_interval = "250ms"
}

client {
  enabled = true
  servers = ["127.0.0.1:{{ port.server_rpc }}"]
  network_interface = "lo"
  options {
    # These would ask the clouds' metadata addresses, Consul and Vault.
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
{%- set keys = {'cpu': 'cpu_total_compute', 'memory': 'memory_total_mb', 'disk': 'disk_total_mb'} %}
{%- for name, value in held | items if name in keys %}
  {{ keys[name] }} = {{ value }}
{%- endfor %}
  meta {
{%- for name, value in held | items if name not in keys %}
    {{ name | quote }} = {{ value | quote }}
{%- endfor %}
  }
}

# A job needs a driver to be planned. None is ever run.
plugin "raw_exec" {
  config {
    enabled = true
  }
}

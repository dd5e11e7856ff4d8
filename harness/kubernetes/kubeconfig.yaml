apiVersion: v1
kind: Config
current-context: resverify
clusters:
  - name: resverify
    cluster:
      server: https://127.0.0.1:{{ port.apiserver }}
      certificate-authority: '{{ tls.cert | replace("'", "''") }}'
users:
  - name: admin
    user:
      token: '{{ token }}'
contexts:
  - name: resverify
    context:
      cluster: resverify
      user: admin

apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-30T06:41:45Z"
  name: small
  resourceVersion: "80"
  uid: 13dcd409-48ec-4fa0-a794-d33a065bc9ce
spec: {}
status:
  allocatable:
    cpu: "2"
    memory: 4Gi
    pods: "58"
  capacity:
    cpu: "2"
    memory: 4Gi
    pods: "58"
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""

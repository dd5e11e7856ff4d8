apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-30T06:41:45Z"
    labels:
      beta.kubernetes.io/arch: amd64
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/gpu: ""
    name: gpu-1.example.com
    resourceVersion: "76"
    uid: 8b2bc31c-105f-402b-9ac0-5e702e2086f0
  spec: {}
  status:
    allocatable:
      cpu: 63500m
      hugepages-1Gi: "0"
      memory: 527946524Ki
      nvidia.com/gpu: "8"
      pods: "110"
    capacity:
      cpu: "64"
      hugepages-1Gi: "0"
      memory: 528048924Ki
      nvidia.com/gpu: "8"
      pods: "110"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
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
- apiVersion: v1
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
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-30T06:41:45Z"
    name: unregistered
    resourceVersion: "78"
    uid: a1ef0849-d05e-4169-9b73-bdce5b938730
  spec: {}
  status:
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
kind: List
metadata:
  resourceVersion: ""

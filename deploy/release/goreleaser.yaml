# Run by "make dist", which sets RELEASE and DOWNLOADS, and puts the chart and the notices in bin/.
version: 2
project_name: zoneroller

snapshot:
  version_template: "{{ .Env.RELEASE }}"

builds:
  - main: ./cmd/zoneroller
    tags: [kustomize_disable_go_plugin_support]
    env: [CGO_ENABLED=0]
    targets: [linux_amd64_v1, linux_arm64_v8.0, darwin_arm64_v8.0, darwin_amd64_v1]
    flags: [-trimpath]
    # The linker drops debug data, so the compiler need not spend time on it.
    gcflags: [all=-dwarf=false]
    ldflags: ["-s -w -X zoneroller/cmd/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files:
      - README.md
      - CHANGELOG.md
      - docs
      - deploy/iam
      - deploy/terraform/*.tf
      - deploy/handover
      - deploy/grafana
      - deploy/manifests.yaml
      - {src: bin/THIRD_PARTY_NOTICES.txt, strip_parent: true}

sboms:
  - id: spdx
    documents: ["{{ .ArtifactName }}.spdx.json"]
    args: [$artifact, --output, spdx-json=$document]
    env: &offline [SYFT_CHECK_FOR_APP_UPDATE=false, SYFT_GOLANG_SEARCH_LOCAL_MOD_CACHE_LICENSES=true]
  - id: licenses
    documents: ["{{ .ArtifactName }}.licenses.txt"]
    args: [$artifact, --output, template=$document, --template, ../deploy/release/licenses.tmpl]
    env: *offline

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: bin/zoneroller-{{ .Version }}.tgz

krews:
  - url_template: "{{ .Env.DOWNLOADS }}{{ .ArtifactName }}"
    short_description: Replace outdated EKS nodes without stranding a pod
    description: >-
      Previews, watches and steers the rolls of EC2 Auto Scaling groups and Karpenter NodePools.
    repository: {name: zoneroller}
    skip_upload: true

changelog:
  disable: true

release:
  disable: true

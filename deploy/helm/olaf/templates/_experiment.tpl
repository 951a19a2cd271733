{{/* As JSON, what the chart must know of each job. olaf.launch.kubernetes checks this reading. */}}
{{- define "olaf.jobs" -}}
{{- $file := .Values.experiment | trimPrefix "\ufeff" | fromToml -}}
{{- if $file.Error -}}
  {{- fail (printf "`experiment` is not TOML (%s); give a file with --set-file experiment=FILE" $file.Error) -}}
{{- end -}}
{{- if dig "topology" "switches" list $file -}}
  {{- fail "the chart runs one switch; remove topology.switches from the experiment" -}}
{{- end -}}
{{- $jobs := list -}}
{{- range $index, $job := $file.jobs | default (list dict) -}}
  {{- $each := dig "workers" 2 $job | int -}}
  {{- $clusters := dig "clusters" 2 $job -}}
  {{- $workers := 0 -}}
  {{- if kindIs "slice" $clusters -}}
    {{- range $clusters -}}
      {{- $workers = add $workers (dig "workers" $each . | int) -}}
    {{- end -}}
  {{- else -}}
    {{- $workers = mul $each (int $clusters) -}}
  {{- end -}}
  {{- $generators := dig "generators" 0 $job | int -}}
  {{- $redis := dig "buffer" "url" "" $job -}}
  {{- if or (contains "@" $redis) (contains "?" $redis) -}}
    {{- fail "buffer.url may hold no user, password or options; put them in the Secret of secrets.environment" -}}
  {{- end -}}
  {{- $isInBucket := dig "server" "store" "" $job | hasPrefix "s3://" -}}
  {{- $followsStore := dig "generation" "source" "" $job | lower | eq "store" -}}
  {{- if and $followsStore (not $isInBucket) (not $.Values.volumeMounts) -}}
    {{- fail "generators cannot read a folder of the server's pod; use an s3:// store, or share one with `volumes` and `volumeMounts`" -}}
  {{- end -}}
  {{- $jobs = append $jobs (dict
    "name" (printf "j%d" (add1 $index))
    "label" ($job.name | default (dig "env" "CartPole-v1" $job | splitList ":" | last | replace "/" "-"))
    "port" (add 7400 $index)
    "workers" $workers
    "generators" $generators
    "leastGenerators" (dig "scaling" "min_generators" 1 $job | int)
    "mostGenerators" (and $generators (dig "scaling" "max_generators" 0 $job | int))
    "buffer" (and (gt $generators 0) (not $redis))
    "redisPort" (and $generators $redis (regexFind ":[0-9]+(/[0-9]*)?$" (trim $redis) | regexFind "[0-9]+" | default "6379" | int))
    "isOnGpu" (dig "device" "" $job | toString | lower | hasPrefix "cuda")
    "isInBucket" $isInBucket
    "followsStore" $followsStore
  ) -}}
{{- end -}}
{{- toJson $jobs -}}
{{- end -}}

{{/* Takes a dict of `root` and `job`. It is no failure: some clusters show every pod their GPUs. */}}
{{- define "olaf.gpuWarning" -}}
{{- $limits := .root.Values.worker.resources.limits | default dict | keys | join " " -}}
{{- if and .job.isOnGpu (not (regexMatch "gpu|nvidia" $limits)) -}}
WARNING: {{ toJson .job.label }} has device = "cuda", but its workers ask for no GPU; add nvidia.com/gpu to worker.resources.limits.
{{- end -}}
{{- end -}}

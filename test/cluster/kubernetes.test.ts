import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { helmProgram, startKubernetes } from '../../peers/kubernetes.ts'
import { CHART, EXAMPLES, helm, objectsIn, valuesOf } from '../support/chart.ts'

// These belong to operators that are not installed. Their stand-ins have no schema, so only the kind is checked.
const CUSTOM_KINDS = {
  ServiceMonitor: 'monitoring.coreos.com',
  PrometheusRule: 'monitoring.coreos.com',
  HTTPRoute: 'gateway.networking.k8s.io',
}

let cluster = null
afterAll(() => cluster?.stop())
beforeAll(async () => {
  await helmProgram()
  cluster = await startKubernetes()
  await cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'iceberg' } })
  for (const [kind, group] of Object.entries(CUSTOM_KINDS)) {
    const plural = `${kind.toLowerCase()}s`
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
    await cluster.call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind, plural },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    })
    await vi.waitFor(() => cluster.call('GET', `/apis/${group}/v1/${plural}`), {
      interval: 200,
      timeout: 60_000,
    })
  }
})

test.each(EXAMPLES)(
  'the %s example installs, upgrades and uninstalls under restricted pod security',
  async (namespace) => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
    await cluster.call('POST', '/api/v1/namespaces', { metadata: { name: namespace, labels } })
    const inCluster = (...args) => helm([...args, '--namespace', namespace], cluster.kubeconfig)
    const deployments = async () =>
      (await cluster.call('GET', `/apis/apps/v1/namespaces/${namespace}/deployments`)).items
    const tryCreating = (group, plural, object) =>
      cluster.call(
        'POST',
        `${group}/namespaces/${namespace}/${plural}?dryRun=All&fieldValidation=Strict`,
        object,
      )

    // No kubelet would ever finish a hook, so hooks and pods are submitted as dry runs below.
    const { stderr } = await inCluster('install', 'lake', CHART, '--no-hooks', ...valuesOf(namespace))
    expect(stderr).not.toMatch(/warning/i)
    const [{ metadata, spec }] = await deployments()
    await tryCreating('/api/v1', 'pods', { metadata: { name: 'replica' }, spec: spec.template.spec })
    const hooks = objectsIn((await inCluster('get', 'hooks', 'lake')).stdout)
    const hasPolicies = ['production', 'gateway'].includes(namespace)
    expect(hooks.map(({ kind }) => kind).sort()).toEqual(hasPolicies ? ['Job', 'Pod'] : ['Pod'])
    for (const hook of hooks) {
      if (hook.kind === 'Job') await tryCreating('/apis/batch/v1', 'jobs', hook)
      await tryCreating('/api/v1', 'pods', {
        metadata: hook.metadata,
        spec: hook.spec.template?.spec ?? hook.spec,
      })
    }

    await inCluster(
      'upgrade',
      'lake',
      CHART,
      '--no-hooks',
      ...valuesOf(namespace, { 'config.log.level': 'debug' }),
    )
    const [upgraded] = await deployments()
    expect(upgraded.metadata.generation).toBe(metadata.generation + 1)
    expect(upgraded.spec.template.metadata.annotations).not.toEqual(spec.template.metadata.annotations)

    await inCluster('uninstall', 'lake', '--no-hooks')
    expect(await deployments()).toEqual([])
  },
)

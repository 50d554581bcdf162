"""`gpuslice usage`."""

from gpuslice.cli import options
from gpuslice.cli.output import number, print_json, print_table, say


def usage(
    from_file: options.FromFile = None,
    output: options.Output = options.Format.TABLE,
    extra_resource: options.ExtraResource = None,
    renamed_resource: options.RenamedResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    config: options.Config = None,
) -> None:
    """Show each node's GPU units, and who holds them."""
    from gpuslice.analysis.dra.usage import count_all_claims
    from gpuslice.analysis.units import count_usage
    from gpuslice.cli.objects import Objects

    resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
    cluster = Objects(from_file, kubeconfig, context, api_timeout).cluster(resources)
    claimed = count_all_claims(cluster, resources)
    counted = [count_usage(cluster.nodes, cluster.pods, resources), *(each.usage for each in claimed)]
    nodes = [
        {
            "node": row.node,
            "resource": row.resource,
            "advertised": number(row.advertised),
            "allocatable": number(row.allocatable),
            "held": number(row.held),
            "free": number(row.free),
        }
        for row in sorted((row for each in counted for row in each.nodes), key=lambda row: row.node)
    ]
    pods = [
        {
            "namespace": row.pod.namespace,
            "pod": row.pod.name,
            "node": row.pod.node,
            "resource": row.resource,
            "held": number(row.held),
        }
        for row in sorted((row for each in counted for row in each.pods), key=lambda row: row.pod.node)
    ]
    unused = [
        {"namespace": namespace, "unused_claim": claim, "node": node, "resource": driver, "held": number(units)}
        for each in claimed
        for (node, namespace, claim, driver), units in each.unused().items()
    ]
    if output is options.Format.JSON:
        print_json({"nodes": nodes, "pods": pods, **({"unused_claims": unused} if unused else {})})
        return
    if not nodes:
        say(
            f"None of the {len(cluster.nodes)} nodes advertises a GPU. For another resource name, use --extra-resource."
        )
    for rows in filter(None, (nodes, pods, unused)):
        if rows is not nodes:
            say()
        print_table([key.upper() for key in rows[0]], (list(row.values()) for row in rows))

"""`gpuslice usage`."""

from gpuslice.cli import options
from gpuslice.cli.output import print_json, print_table, say, warn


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
    from gpuslice.analysis.fractions.uncounted import find_uncounted
    from gpuslice.analysis.usage import count_cluster
    from gpuslice.cli.objects import Objects
    from gpuslice.present.doubts import not_counted
    from gpuslice.present.usage import COLUMNS, describe_usage

    resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
    cluster = Objects(from_file, kubeconfig, context, api_timeout).cluster(resources)
    usage, uncounted = count_cluster(cluster, resources), find_uncounted(cluster.nodes, cluster.pods, resources)
    found = describe_usage(usage, uncounted)
    if uncounted.resources:
        warn(not_counted(uncounted))
    for row in usage.nodes:
        if row.unknown:
            warn(f"what is free on {row.units.node} is unknown, because {row.unknown}")
    if output is options.Format.JSON:
        print_json(found)
        return
    if not usage.nodes:
        say(
            f"None of the {len(cluster.nodes)} nodes advertises a GPU. For another resource name, use --extra-resource."
        )
    for name, columns in COLUMNS.items():
        if rows := found.get(name):
            if name != "nodes":
                say()
            print_table([key.upper() for key in columns], ([row[key] for key in columns] for row in rows))

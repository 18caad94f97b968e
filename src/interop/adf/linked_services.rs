//! Points an imported flow's sources, sinks and calls at named connections, one for each linked service.

use super::factory::{Factory, ResourceKind, parameter_name};
use crate::flow::{Flow, Node, Parameter, template};
use crate::nodes::common::{adf_passthrough, paths};

pub fn connection_name(service: &str) -> String {
    // A template may leave the service to a parameter, which is then all that names it.
    let service = parameter_name(service).unwrap_or(service);
    let name = service.replace(|ch: char| !ch.is_alphanumeric(), "_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("service_{name}") }
}

/// Returns the connections that the flow now uses, each with its service's type. A store's connection stands for its
/// account, so a path there starts with the container.
pub fn use_connections(flow: &mut Flow, factory: &Factory) -> Vec<(String, String)> {
    let mut used = Vec::new();
    for node in flow.nodes.iter_mut().filter(|node| paths::has_path_or_address(node)) {
        let entry = adf_passthrough::ADF.raw(node);
        let dataset =
            entry["dataset"]["referenceName"].as_str().and_then(|name| factory.find(ResourceKind::Dataset, name));
        let reference = dataset.map_or(&entry["linkedService"], |dataset| &dataset["properties"]["linkedServiceName"]);
        let Some(service) = reference["referenceName"].as_str() else { continue };
        let name = connection_name(service);
        if !flow.parameters.entry(name.clone()).or_insert(Parameter::of_type(Parameter::CONNECTION)).is_connection() {
            continue;
        }
        let ty = factory.find(ResourceKind::LinkedService, service).and_then(|it| it["properties"]["type"].as_str());
        let parts =
            [template::placeholder(&name), container(node), paths::written(node).trim_start_matches("./").to_owned()];
        let path = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        used.push((name, ty.unwrap_or_default().to_owned()));
        node.settings.insert(paths::KEY.to_string(), path.into());
    }
    used
}

/// The node's container, as a template. It is empty for a table.
fn container(node: &Node) -> String {
    adf_passthrough::ADF.raw(node)[adf_passthrough::CONTAINER].as_str().unwrap_or_default().to_owned()
}

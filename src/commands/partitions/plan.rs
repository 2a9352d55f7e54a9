//! Chooses moves that even out load.

use firstcome_api::views::PartitionView;
use firstcome_log::Partition;
use firstcome_rules::ResourceId;

/// A move pauses its resource, so it must take at least this share off its partition.
const WORTHWHILE: f64 = 0.1;

#[derive(Debug, PartialEq)]
pub struct Step {
    pub resource: ResourceId,
    pub rate: f64,
    pub from: Partition,
    pub to: Partition,
}

/// Moves to the idlest partition whatever relieves its own most, until nothing does. Owners go on
/// reporting a resource for a while after it left, so `placed` says where each is now.
pub fn even_out(views: &[PartitionView], placed: impl Fn(&ResourceId) -> Option<Partition>) -> Vec<Step> {
    let mut loads: Vec<_> =
        views.iter().map(|view| if view.stopped.is_some() { f64::INFINITY } else { view.rate }).collect();
    let mut movable = std::collections::BTreeMap::<_, (f64, usize)>::new();
    for (reported, busy) in
        views.iter().enumerate().flat_map(|(index, view)| view.busiest.iter().map(move |busy| (index, busy)))
    {
        let from =
            placed(&busy.resource).map(usize::from).filter(|&from| from < loads.len()).unwrap_or(reported);
        loads[reported] -= busy.rate;
        loads[from] += busy.rate;
        movable.entry(&busy.resource).or_insert((0.0, from)).0 += busy.rate;
    }
    let mut steps = Vec::new();
    while let Some(to) = (0..loads.len()).min_by(|&one, &other| loads[one].total_cmp(&loads[other])) {
        let relief = |&(rate, from): &(f64, usize)| rate.min(loads[from] - loads[to] - rate);
        let worthwhile =
            movable.iter().filter(|(_, busy)| relief(busy) > WORTHWHILE * loads[busy.1].max(1.0));
        let Some((&resource, &(rate, from))) =
            worthwhile.max_by(|one, other| relief(one.1).total_cmp(&relief(other.1)))
        else {
            break;
        };
        movable.remove(resource);
        loads[from] -= rate;
        loads[to] += rate;
        steps.push(Step { resource: resource.clone(), rate, from: from as Partition, to: to as Partition });
    }
    steps
}

#[cfg(test)]
mod tests {
    use firstcome_api::views::BusyResource;

    use super::*;

    fn plan(partitions: &[&[(&str, f64)]], placed: impl Fn(&ResourceId) -> Option<Partition>) -> Vec<String> {
        let view = |(partition, busy): (Partition, &&[(&str, f64)])| PartitionView {
            partition,
            owner: None,
            lag: None,
            lag_seconds: 0.0,
            rate: busy.iter().map(|(_, rate)| rate).sum(),
            busiest: busy
                .iter()
                .map(|&(id, rate)| BusyResource { resource: id.parse().unwrap(), rate })
                .collect(),
            stopped: None,
        };
        let views: Vec<_> = (0..).zip(partitions).map(view).collect();
        even_out(&views, placed)
            .iter()
            .map(|step| format!("{} {}>{}", step.resource, step.from, step.to))
            .collect()
    }

    #[test]
    fn spreads_busy_resources_and_leaves_the_rest() {
        assert_eq!(
            plan(&[&[("a", 900.0), ("b", 500.0), ("c", 450.0)], &[], &[]], |_| None),
            ["a 0>1", "c 0>2"]
        );
        assert!(plan(&[&[("hot", 9000.0), ("cold", 5.0)], &[]], |_| None).is_empty());
        assert!(plan(&[&[("a", 500.0), ("b", 500.0)], &[("c", 950.0)]], |_| None).is_empty());
    }

    #[test]
    fn counts_a_resource_where_it_is_now() {
        let placed = |id: &ResourceId| Some((&**id == "b").into());
        assert!(plan(&[&[("a", 500.0), ("b", 400.0)], &[("b", 100.0)]], placed).is_empty());
    }
}

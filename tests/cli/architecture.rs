//! The structure that `docs/architecture.md` promises.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use itertools::Itertools;
use syn::{Item, UseTree, Visibility};

use crate::support::repository;

/// A stage imports only those before it.
const STAGES: &[&str] = &[
    "model", "recorder", "error", "files", "signals", "scratch", "syntax", "parse", "stored",
    "group", "evidence", "input", "enrich", "diagnose", "fix", "policy", "pipeline", "render",
    "apply", "doctor", "run", "cli",
];

type Path = Vec<String>;

#[derive(Default)]
struct Module {
    imports: Vec<Path>,
    reexports: Vec<Path>,
    text: String,
}

fn flatten(tree: &UseTree, mut path: Path, found: &mut Vec<Path>) {
    match tree {
        UseTree::Path(step) => {
            path.push(step.ident.to_string());
            flatten(&step.tree, path, found);
        }
        UseTree::Group(group) => {
            group.items.iter().for_each(|tree| flatten(tree, path.clone(), found))
        }
        UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
            found.push([path, vec![ident.to_string()]].concat());
        }
        UseTree::Glob(_) => found.push(path),
    }
}

/// Nothing for a path into another crate.
fn absolute(path: Path, module: &Path) -> Option<Path> {
    let mut resolved = module.clone();
    for (at, step) in path.into_iter().enumerate() {
        match step.as_str() {
            // The recorder is a crate of its own.
            "crate" => resolved.truncate(usize::from(module[0] == "recorder")),
            "super" => drop(resolved.pop()),
            "self" => {}
            _ if at == 0 => return None,
            _ => resolved.push(step),
        }
    }
    Some(resolved)
}

fn modules() -> BTreeMap<Path, Module> {
    let root = repository("src");
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if file.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let relative = file.path().strip_prefix(&root).unwrap().with_extension("");
        let steps = relative.iter().map(|step| step.to_string_lossy().into_owned());
        let name: Path = steps.filter(|step| step != "mod").collect();
        let mut module =
            Module { text: fs::read_to_string(file.path()).unwrap(), ..Module::default() };
        for item in syn::parse_file(&module.text).unwrap().items {
            let Item::Use(item) = item else { continue };
            let mut paths = Vec::new();
            flatten(&item.tree, Vec::new(), &mut paths);
            let is_private = matches!(item.vis, Visibility::Inherited);
            let list = if is_private { &mut module.imports } else { &mut module.reexports };
            list.extend(paths.into_iter().filter_map(|path| absolute(path, &name)));
        }
        modules.insert(name, module);
    }
    modules
}

/// The module that defines what `path` names.
fn home<'a>(path: &Path, modules: &'a BTreeMap<Path, Module>) -> Option<&'a Path> {
    let (name, module) =
        (1..=path.len()).rev().find_map(|length| modules.get_key_value(&path[..length]))?;
    match module.reexports.iter().find(|reexport| reexport.last() == path.get(name.len())) {
        Some(reexport) => home(reexport, modules),
        None => Some(name),
    }
}

#[test]
fn no_modules_import_each_other() {
    let modules = modules();
    let mut waiting: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for (name, module) in &modules {
        let homes = module.imports.iter().filter_map(|path| home(path, &modules));
        waiting.insert(name, homes.filter(|home| *home != name).collect());
    }
    assert!(waiting.values().flatten().count() > modules.len());
    while let Some((&leaf, _)) = waiting.iter().find(|(_, imports)| imports.is_empty()) {
        waiting.remove(leaf);
        waiting.values_mut().for_each(|imports| _ = imports.remove(leaf));
    }
    let stuck = waiting.keys().map(|name| name.join("::")).collect_vec();
    assert!(stuck.is_empty(), "these are in a circle, or import one: {stuck:#?}");
}

#[test]
fn a_stage_imports_only_earlier_stages() {
    for (name, module) in modules() {
        let Some(position) = STAGES.iter().position(|stage| *stage == name[0]) else {
            assert!(["lib", "main", "build"].contains(&name[0].as_str()), "{name:?} is no stage");
            continue;
        };
        for import in module.imports.iter().chain(&module.reexports) {
            assert!(
                STAGES[..=position].contains(&import[0].as_str()),
                "{name:?} imports {import:?}"
            );
        }
    }
}

#[test]
fn renderers_do_not_read_what_was_observed() {
    for (name, module) in modules().into_iter().filter(|(name, _)| name[0] == "render") {
        assert!(!module.text.contains(".observed"), "{name:?}");
    }
}

//! The dry run of starting and stopping the system.

use super::runner::{DryRunner, forbid_skipping};
use crate::config::file::Files;
use crate::config::layer::Observer;
use crate::plan::call::{Program, header_pairs, pairs};
use crate::plan::{ANY_PORT, Site};
use crate::source::InputError;
use crate::template::scope::Scope;

impl DryRunner<'_> {
    pub(super) fn deployment(&mut self) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let before_setup = self.before_setup.clone();
        target.dir.iter().try_for_each(|dir| dir.render(&self.plan.scope).map(drop))?;
        pairs(&target.env, &before_setup)?;
        let ports = Site::stand_in(target).ports;
        for link in target.links.values() {
            link.port(&ports, &before_setup)?;
        }
        self.section("files", |this| this.files(&target.files, &before_setup))?;
        self.section("terminals", |this| {
            let first = this.plan.for_first_worker(&before_setup);
            let own = target.worker.terminal.iter().map(|argv| ("worker", argv, &first));
            let shared =
                target.terminals.iter().map(|(name, argv)| (name.as_str(), argv, &before_setup));
            for (name, argv, scope) in shared.chain(own) {
                let program = Program::new(argv, &Default::default(), scope)?;
                this.note_program(&program);
                this.write_line(format!("  {name}: {program}"));
            }
            Ok(())
        })?;
        self.section("versions", |this| {
            for action in target.components.values().filter_map(|it| it.version.as_ref()) {
                this.action(action, &before_setup, true)?;
                for name in action.groups().filter(|name| *name != "version") {
                    this.scope = this.scope.with_stand_in(name);
                }
            }
            Ok(())
        })?;
        self.section("setup", |this| {
            for action in target.setup.iter() {
                let call = this.action(action, &this.scope.clone(), true)?;
                let ok = call.and_then(|call| call.patterns.ok);
                for name in ok.iter().flat_map(|ok| ok.capture_names().flatten()) {
                    this.scope = this.scope.with_stand_in(name);
                }
            }
            Ok(())
        })?;
        for (name, component) in &target.components {
            self.write_line(format!("component {name}"));
            let scope = if component.run.is_some() { &self.scope } else { &before_setup };
            self.component(name, &scope.clone())?;
            target.unsupported(name, &self.scope)?;
        }
        for when in target.layers.iter().filter_map(|layer| layer.when.as_ref()) {
            when.check(&self.scope)?;
        }
        self.section("streams", |this| {
            for layer in &target.layers {
                if let Observer::Stream { action, .. } = &layer.observer {
                    let call = this.action(action, &this.scope.clone(), true)?;
                    forbid_skipping(action, call, "a layer's stream")?;
                }
            }
            Ok(())
        })?;
        self.section("cleanup", |this| {
            target
                .cleanup
                .iter()
                .try_for_each(|action| this.action(action, &before_setup, true).map(drop))
        })?;
        let lists = ["cells", "injections", "layers"].map(|name| (name, Vec::<u8>::new()));
        let no_verdict = self.plan.scope.with_all(lists).with("result", "PASS");
        target
            .reports
            .iter()
            .try_for_each(|(path, file)| file.render_report(path, &no_verdict).map(drop))
    }

    pub(super) fn component(&mut self, name: &str, scope: &Scope) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let Some(component) = target.spec(name) else {
            return Ok(());
        };
        let scope = &scope
            .with("instance", name)
            .with_ports(component.ports.iter().map(|name| (name.as_str(), ANY_PORT)));
        for (path, text) in target.own_files(name, scope)? {
            self.write_file(&path, &text);
        }
        if let Some(argv) = &component.run {
            let program = Program::new(argv, &component.env, scope)?;
            self.note_program(&program);
            self.write_line(format!("  {program}"));
        }
        if let Some(adopt) = &component.adopt {
            self.write_line(format!("  adopt the daemon that matches `{}`", adopt.compile(scope)?));
        }
        if let Some(url) = &component.url {
            let text = url.render(scope)?;
            let mut schemes = ["http://", "https://", "unix:"].into_iter();
            if !schemes.any(|scheme| text.starts_with(scheme)) && !url.uses_stand_in(scope) {
                let error = url.place().error("this `url` has no scheme that resverify knows");
                return Err(error.hint("start it with http://, https:// or unix:"));
            }
        }
        header_pairs(&component.headers, scope)?;
        for text in component.paths() {
            text.render(scope)?;
        }
        component.ready.iter().try_for_each(|action| self.action(action, scope, true).map(drop))
    }

    fn files(&mut self, files: &Files, scope: &Scope) -> Result<(), InputError> {
        for (path, file) in files {
            self.write_file(path, &file.render(scope)?);
        }
        Ok(())
    }

    fn write_file(&mut self, path: &str, text: &str) {
        self.write_line(format!("  file {path}"));
        self.write_block(text);
    }
}

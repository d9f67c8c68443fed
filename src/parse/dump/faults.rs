//! Turns the warps that raised an exception, or ran into a trap, into reports.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::address::Attempt;
use super::code::Code;
use super::exception;
use super::incident::Incident;
use super::instruction::Instruction;
use super::state::{Gpu, Grid, Lane, Raised, Warp};
use crate::model::{Access, Exception, Kind, Launch, Operation, Report, Space, Stacks, count};

pub fn find<'a>(gpu: &'a Gpu<'a>, code: &Code<'a>) -> Vec<Incident> {
    let mut finder = Finder { gpu, code, stacks: HashMap::default(), launches: HashMap::default() };
    let mut incidents = gpu.warps.iter().filter_map(|warp| finder.in_warp(warp)).collect_vec();
    for &raised in gpu.exceptions.iter().unique() {
        let has_warp = gpu.warps.iter().any(|warp| {
            warp.leader().is_some_and(|lane| lane.exception != 0)
                && raised.pc.is_none_or(|pc| warp.error_pc == Some(pc))
        });
        if !has_warp {
            incidents.push(finder.of_exited_warp(raised));
        }
    }
    incidents
}

/// Thousands of warps may have one fault.
struct Finder<'a, 'c> {
    gpu: &'a Gpu<'a>,
    code: &'c Code<'a>,
    stacks: HashMap<(u64, &'a [u64]), Arc<Stacks>>,
    launches: HashMap<u64, Option<Arc<Launch>>>,
}

impl<'a> Finder<'a, '_> {
    fn in_warp(&mut self, warp: &'a Warp<'a>) -> Option<Incident> {
        let lane = warp.leader()?;
        if lane.exception == 0 {
            return self.trap(warp, lane);
        }
        let (pc, grid) = (warp.error_pc.unwrap_or(lane.pc), self.gpu.grid_of(warp));
        let stacks = self.stacks(pc, &lane.return_addresses);
        let launch = grid.and_then(|grid| self.launch(grid));
        let (mut kind, mut words) =
            self.describe(Raised { code: lane.exception, pc: warp.error_pc });
        let attempt =
            grid.zip(launch.as_deref()).and_then(|(grid, launch)| self.attempt(warp, grid, launch));
        if attempt.as_ref().is_some_and(Attempt::overflows_stack) {
            (kind, words) =
                (Kind::Exception { exception: Exception::StackOverflow }, "Stack overflow".into());
        } else if let Some((reports, lines)) = attempt.and_then(|it| accesses(&it, &stacks)) {
            return Some(Incident { reports, lines, launch });
        }
        let lines = format!("{words}\nin the warp of {}", lane.thread);
        Some(Incident { reports: vec![Report::bare(kind, stacks)], lines, launch })
    }

    fn attempt<'b>(
        &'b self,
        warp: &'b Warp<'b>,
        grid: &'b Grid<'b>,
        launch: &'b Launch,
    ) -> Option<Attempt<'b>> {
        let pc = warp.error_pc?;
        let instruction = self.code.instruction(pc)?;
        let operand = instruction.memory_operand(self.gpu.major)?;
        let fault = exception::address_fault(warp.leader()?.exception)?;
        let function = self.code.function_at(pc)?.1;
        Some(Attempt { warp, grid, launch, function, pc, instruction, operand, fault })
    }

    /// A trap has no code: the warp stands just after it, as at a breakpoint.
    fn trap(&mut self, warp: &'a Warp<'a>, lane: &'a Lane<'a>) -> Option<Incident> {
        let pc = lane.pc.checked_sub(Instruction::BYTES).filter(|_| warp.is_at_breakpoint)?;
        if self.code.instruction(pc).is_some_and(|instruction| !instruction.is_trap()) {
            return None;
        }
        let stacks = self.stacks(pc, &lane.return_addresses);
        let is_assertion = stacks.device.iter().any(|frame| frame.function.starts_with("__assert"));
        let (exception, words) = if is_assertion {
            (Exception::Assert, "Failed assertion")
        } else {
            (Exception::Trap, "Trap")
        };
        Some(Incident {
            reports: vec![Report::bare(Kind::Exception { exception }, stacks)],
            lines: format!("{words}\nin the warp of {}", lane.thread),
            launch: self.gpu.grid_of(warp).and_then(|grid| self.launch(grid)),
        })
    }

    fn of_exited_warp(&mut self, raised: Raised) -> Incident {
        let entry = raised.pc.and_then(|pc| Some(self.code.function_at(pc)?.1.addresses.start));
        let of_kernel = self.gpu.grids.iter().filter(|grid| Some(grid.entry) == entry);
        let grid = of_kernel.exactly_one().ok();
        let stacks = raised.pc.map_or_default(|pc| self.stacks(pc, &[]));
        let (kind, words) = self.describe(raised);
        Incident {
            reports: vec![Report::bare(kind, stacks)],
            lines: format!("{words}\nin a warp that has exited since"),
            launch: grid.and_then(|grid| self.launch(grid)),
        }
    }

    fn describe(&self, Raised { code, pc }: Raised) -> (Kind, String) {
        let Some((space, operation)) = pc.and_then(|pc| self.code.instruction(pc)?.access()) else {
            return exception::describe(code);
        };
        let (kind, words) = exception::describe(exception::normalized(code, space));
        let space = space.map_or("generic".to_owned(), |space| space.to_string());
        (kind, format!("{words} in a {space} {}", operation.noun()))
    }

    fn stacks(&mut self, pc: u64, return_addresses: &'a [u64]) -> Arc<Stacks> {
        let stacks = self.stacks.entry((pc, return_addresses)).or_insert_with(|| {
            Arc::new(Stacks { device: self.code.stack(pc, return_addresses), ..Stacks::default() })
        });
        stacks.clone()
    }

    fn launch(&mut self, grid: &Grid<'_>) -> Option<Arc<Launch>> {
        self.launches.entry(grid.id).or_insert_with(|| self.code.launch(grid).map(Arc::new)).clone()
    }
}

fn accesses(attempt: &Attempt<'_>, stacks: &Arc<Stacks>) -> Option<(Vec<Report>, String)> {
    let (space, culprits) = attempt.culprits()?;
    let (operation, size) = (attempt.operand.operation, attempt.operand.size);
    // No atomic works on local memory, whatever its address.
    if (space, operation) == (Space::Local, Operation::Atomic) {
        return None;
    }
    let kind = Kind::Access(Access { fault: attempt.fault, ..Access::new(space, operation, size) });
    let (thread, address) = culprits.first()?;
    let lines = format!(
        "Invalid {space} {} of {} at {address}\nby {thread}",
        operation.noun(),
        count(size, "byte")
    );
    let reports = culprits.iter().map(|&(thread, address)| Report {
        thread: Some(thread),
        address: Some(address),
        ..Report::bare(kind.clone(), stacks.clone())
    });
    Some((reports.collect(), lines))
}

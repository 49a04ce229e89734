"""Test whether symptoms are our own outage: do the control hosts still work, and do the failing hosts still fail?"""

import math
from collections.abc import Collection
from functools import partial

import trio

from checks.access.network_path import is_silence, kind_of
from scanner.crawl.diagnosis.controls import ControlHosts, can_be_repeated
from scanner.crawl.diagnosis.pause import UNCONFIRMED_SECONDS, Pause
from scanner.crawl.diagnosis.symptoms import MIN_CLUSTER_HOSTS, Symptom, SymptomGroup
from scanner.crawl.diagnosis.unsaved import UnsavedVisits

# With no control host, a failure or a reply is ours if most hosts give it, and at least so many.
MIN_SILENT_HOSTS = 10
MIN_ALIKE_HOSTS = 20


class OutageTest:
    """Decides on groups of symptoms. `tried_hosts` is a live view of the hosts that have replied or failed so far."""

    def __init__(
        self,
        unsaved: UnsavedVisits,
        controls: ControlHosts,
        pause: Pause,
        tried_hosts: Collection[str],
        *,
        may_brake: bool,
    ) -> None:
        self._unsaved = unsaved
        self._controls = controls
        self._pause = pause
        self._tried_hosts = tried_hosts
        self._may_brake = may_brake

    async def run(self, groups: list[SymptomGroup], *, must_decide: bool = False, is_hopeless: bool = False) -> None:
        """Pause if the trouble is ours, repeat the visits if it has passed, and otherwise clear their symptoms.

        Without `must_decide`, a symptom stays open if no control host can tell. `is_hopeless` says that so many hosts
        have failed that the trouble gets all of --patience to pass.
        """
        tested = {group: list(group.symptoms) for group in groups}  # more may come meanwhile
        unrefuted = [each for symptoms in tested.values() for each in symptoms if not each.network_worked_since]
        failing = {symptom.pending.target.host for symptom in unrefuted}
        scheme = "https" if any(symptom.scheme == "https" for symptom in unrefuted) else "http"
        network_works: bool | None = True
        if _needs_control(unrefuted):
            network_works = await self._controls.still_answer(failing, scheme)
        if network_works is False:
            commonest = max(tested, key=lambda group: len(tested[group]))
            await self._wait_for_controls(commonest.kind, failing, scheme)
            return
        can_decide_all = network_works or must_decide
        for group, symptoms in tested.items():
            can_decide = can_decide_all or any(symptom.network_worked_since for symptom in symptoms)
            if can_decide and group.is_cluster and await has_recovered(self._controls, _repeatable(symptoms)):
                self._unsaved.repeat(symptom.pending for symptom in group.symptoms)
            elif network_works is None and must_decide and (cause := self._common_failure(group)):
                seconds = math.inf if is_hopeless else UNCONFIRMED_SECONDS
                await self._pause.until(cause, partial(has_recovered, self._controls, symptoms), seconds)
                return
            else:
                if group.is_cluster:
                    group.back_off(trio.current_time())
                cleared = [symptom for symptom in symptoms if can_decide_all or symptom.network_worked_since]
                self._unsaved.clear_symptoms(group, cleared)

    async def _wait_for_controls(self, kind: str, failing: set[str], scheme: str) -> None:
        async def one_answers() -> bool:
            return bool(await self._controls.still_answer(failing, scheme, most=1))

        cause = f"hosts that had just answered failed too, while others gave {kind}"
        await self._pause.until(f"{cause}: our network may be down, or behind a portal or filter", one_answers)

    def _common_failure(self, group: SymptomGroup) -> str | None:
        """Why the trouble is ours by the numbers alone, or None. Every kind of silence counts as one."""
        if not (self._may_brake and group.symptoms):
            return None
        if is_silence(group.symptoms[0].exchange):
            alike = [symptom for symptom in self._unsaved.symptoms if is_silence(symptom.exchange)]
            needed = MIN_SILENT_HOSTS
            cause = f"could not be reached ({group.kind}): our network, resolver, proxy or clock may be at fault"
        else:
            alike = group.symptoms
            needed = MIN_ALIKE_HOSTS
            cause = f"all gave {group.kind}: a captive portal or a filter may be answering"
        hosts = {symptom.pending.target.host for symptom in alike}
        if len(hosts) < needed or len(hosts) <= len(self._tried_hosts) / 2:
            return None
        return f"{len(hosts)} of {len(self._tried_hosts)} hosts {cause}"


async def has_recovered(controls: ControlHosts, symptoms: list[Symptom]) -> bool:
    """Whether the failure behind these symptoms seems to have passed.

    It repeats the first request of one failed visit, and looks for another kind of reply. That symptom moves to the end
    of `symptoms`, so the next call asks another host. If no request can be repeated, it sends nothing, and is true if
    servers in several domains failed suddenly in the middle of their visits.
    """
    symptom = next((each for each in symptoms if each.is_opening and can_be_repeated(each.exchange)), None)
    if symptom is None:  # they came in the middle of visits, where no request can be repeated alone
        midway = [each.pending for each in symptoms if each.is_sudden]
        domains = {pending.target.domain for pending in midway if not pending.planned.repeats}
        return len(domains) >= MIN_CLUSTER_HOSTS
    symptoms.remove(symptom)
    symptoms.append(symptom)
    reply = await controls.ask_again(symptom.pending.target)
    return reply is not None and reply.status is not None and kind_of(reply) != kind_of(symptom.exchange)


def _needs_control(symptoms: list[Symptom]) -> bool:
    """Whether to ask a control host. A lone failure is accepted, unless its server had been answering."""
    endpoints = {symptom.pending.target for symptom in symptoms}
    return len(endpoints) > 1 or any(symptom.is_sudden for symptom in symptoms)


def _repeatable(symptoms: list[Symptom]) -> list[Symptom]:
    """Those of first attempts that may still be repeated."""
    return [each for each in symptoms if each.pending.planned.attempt == 1 and each.pending.may_repeat_unconfirmed]

package provider

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// This file generates the first version of a service, and mutates one version into the next.

// theme is a group of mutations, with the additions to the service that they endanger. A history draws from only two
// themes, because with all of them a mutation would rarely meet the data that it can destroy.
type theme struct {
	name      string
	mutations []mutation
	additions []func(*timeline)
}

// mutation changes a model and says how. It returns "" if the model has nothing to which it applies.
type mutation func(*generator, *serviceModel) string

// historyThemes has a length that 3 does not divide, so that each theme also meets the take-over of every third seed.
var historyThemes = []theme{
	{
		"owned claims",
		[]mutation{(*generator).dropOwner, (*generator).dropOwner, (*generator).replaceWorkload},
		[]func(*timeline){(*timeline).addOwnedClaim, (*timeline).addOwnedClaim, (*timeline).addControllersResource},
	},
	{
		"fields",
		[]mutation{(*generator).dropField, (*generator).dropField, (*generator).dropField, (*generator).addField, (*generator).togglePhase},
		[]func(*timeline){(*timeline).addUserResource, (*timeline).addControllersResource},
	},
	{
		"stores",
		[]mutation{(*generator).dropStore, (*generator).toggleStoreKey, (*generator).toggleStoreKey, (*generator).renameClaim},
		[]func(*timeline){(*timeline).addStoreKey, (*timeline).addStoreKey, (*timeline).fillSecret},
	},
	{
		"defaults",
		[]mutation{(*generator).changeDefault},
		[]func(*timeline){(*timeline).addBareResource, (*timeline).addUserResource, (*timeline).addControllersResource},
	},
	{
		"controllers",
		[]mutation{(*generator).dropWorkload, (*generator).changeRights, (*generator).changeRights, (*generator).toggleBoards},
		[]func(*timeline){(*timeline).addFinalizedResource, (*timeline).addUserResource},
	},
	{
		"plan resources",
		[]mutation{(*generator).dropResource, (*generator).toggleResourceField, (*generator).dropField},
		[]func(*timeline){(*timeline).setResourceField},
	},
	{
		"rules",
		[]mutation{(*generator).changeRule},
		[]func(*timeline){(*timeline).addForbiddenResource, (*timeline).addUserResource},
	},
	{
		"adopted resources",
		[]mutation{(*generator).dropOwner, (*generator).dropOwner, (*generator).dropOwner, (*generator).replaceWorkload},
		[]func(*timeline){(*timeline).addAdoptedResource, (*timeline).addAdoptedResource, (*timeline).addControllersResource},
	},
	{
		"dropped kinds",
		[]mutation{(*generator).dropBoardsAndWorkload, (*generator).dropBoardsAndWorkload, (*generator).toggleBoards, (*generator).addWorkload},
		[]func(*timeline){(*timeline).addBoard},
	},
	{
		"owned CRDs",
		[]mutation{(*generator).dropPlannedBoard, (*generator).dropPlannedBoard, (*generator).renameWebhook, (*generator).dropResource},
		[]func(*timeline){(*timeline).addOwnedCRD},
	},
}

// generator makes all random choices of a history.
type generator struct {
	random *rand.Rand
	themes []theme
	// favourite is the field that most mutations and additions choose, so that they meet.
	favourite string
	names     int
}

// newGenerator takes the first theme from the seed, so that any few consecutive seeds cover all themes.
func newGenerator(seed int) *generator {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	first := historyThemes[seed%len(historyThemes)]
	return &generator{random: random, themes: []theme{first, first, oneOf(random, historyThemes)}, favourite: oneOf(random, fieldNames)}
}

func oneOf[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// oneWhere returns a random item that matches, or nil.
func oneWhere[T any](random *rand.Rand, items []T, matches func(T) bool) *T {
	for _, i := range random.Perm(len(items)) {
		if matches(items[i]) {
			return &items[i]
		}
	}
	return nil
}

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func (g *generator) newName(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, "-", g.names)
}

func (g *generator) someField() string {
	if g.chance(65) {
		return g.favourite
	}
	return oneOf(g.random, fieldNames)
}

func (g *generator) someKind(m *serviceModel) *kindModel {
	if boards := m.kind(kindBoard); boards != nil && g.chance(20) {
		return boards
	}
	return m.kind(kindNote)
}

func (g *generator) newField(name string) fieldModel {
	if g.chance(30) {
		return fieldModel{Name: name, Default: oneOf(g.random, defaultValues)}
	}
	return fieldModel{Name: name}
}

func (g *generator) newKind(name string) kindModel {
	kind := kindModel{Name: name, ReportsPhase: true}
	for _, field := range fieldNames {
		if field == g.favourite || g.chance(50) {
			kind.add(g.newField(field))
		}
	}
	return kind
}

func (g *generator) firstVersion() *serviceModel {
	m := &serviceModel{
		Kinds:     []kindModel{g.newKind(kindNote)},
		Objects:   []objectModel{{ID: objectID{kindNote, g.newName("main")}}},
		Claims:    []string{g.newName("data")},
		Workloads: []workloadModel{{Name: g.newName("controller"), Account: managerAccount, Selector: "first"}},
		Updates:   []string{kindNote, kindBoard},
	}
	if g.chance(70) {
		m.Kinds = append(m.Kinds, g.newKind(kindBoard))
		m.Objects = append(m.Objects, objectModel{ID: objectID{kindBoard, g.newName("main")}})
	}
	for _, kind := range []string{kindSecret, kindConfigMap} {
		m.Objects = append(m.Objects, objectModel{ID: objectID{kind, g.newName("store")}, Keys: []string{"base"}})
	}
	if g.chance(50) {
		m.Workloads[0].Claim = m.Claims[0]
	}
	if g.chance(50) {
		g.addWorkload(m)
	}
	if m.kind(kindBoard) == nil || g.chance(30) {
		m.Webhook = g.newName("webhook")
	}
	return m
}

// nextVersion mostly makes one mutation, because a loss that blocks an upgrade would hide a second one.
func (g *generator) nextVersion(from *serviceModel) (next *serviceModel, changes []string) {
	next = from.deepCopy()
	wanted := 1
	if g.chance(25) {
		wanted = 2
	}
	for try := 0; try < 20 && len(changes) < wanted; try++ {
		if change := oneOf(g.random, oneOf(g.random, g.themes).mutations)(g, next); change != "" {
			changes = append(changes, change)
		}
	}
	if g.chance(30) {
		next.Image++
		changes = append(changes, "change the image")
	}
	return next, changes
}

func (g *generator) addField(m *serviceModel) string {
	kind, field := g.someKind(m), g.newField(g.someField())
	if kind.field(field.Name) != nil {
		return ""
	}
	kind.add(field)
	return fmt.Sprintf("add %s.%s with the default %q", kind.Name, field.Name, field.Default)
}

func (g *generator) dropField(m *serviceModel) string {
	kind, name := g.someKind(m), g.someField()
	if kind.field(name) == nil {
		return ""
	}
	kind.Fields = slices.DeleteFunc(kind.Fields, func(f fieldModel) bool { return f.Name == name })
	for i, obj := range m.Objects {
		if obj.ID.Kind == kind.Name {
			m.Objects[i].Keys = excluding(obj.Keys, name)
		}
	}
	return fmt.Sprintf("drop %s.%s", kind.Name, name)
}

func excluding[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(other T) bool { return other == item })
}

func toggling(items []string, item string) []string {
	if slices.Contains(items, item) {
		return excluding(items, item)
	}
	return append(items, item)
}

func (g *generator) changeDefault(m *serviceModel) string {
	kind := g.someKind(m)
	field := kind.field(g.someField())
	if field == nil {
		return ""
	}
	field.Default = oneOf(g.random, excluding(append([]string{""}, defaultValues...), field.Default))
	return fmt.Sprintf("change the default of %s.%s to %q", kind.Name, field.Name, field.Default)
}

func (g *generator) changeRule(m *serviceModel) string {
	kind := g.someKind(m)
	field := kind.field(g.someField())
	if field == nil {
		return ""
	}
	field.Rule = oneOf(g.random, excluding([]rulePlace{noRule, ruleOnField, ruleAtRoot}, field.Rule))
	return fmt.Sprintf("change the rule of %s.%s to %q", kind.Name, field.Name, field.Rule)
}

func (g *generator) togglePhase(m *serviceModel) string {
	kind := g.someKind(m)
	kind.ReportsPhase = !kind.ReportsPhase
	return fmt.Sprintf("%s has status.phase: %t", kind.Name, kind.ReportsPhase)
}

func (g *generator) toggleBoards(m *serviceModel) string {
	if m.kind(kindBoard) == nil {
		m.Kinds = append(m.Kinds, g.newKind(kindBoard))
		return "add the kind Board"
	}
	m.Kinds = slices.DeleteFunc(m.Kinds, func(k kindModel) bool { return k.Name == kindBoard })
	m.Objects = slices.DeleteFunc(m.Objects, func(o objectModel) bool { return o.ID.Kind == kindBoard })
	return "drop the kind Board"
}

func (g *generator) dropBoardsAndWorkload(m *serviceModel) string {
	if m.kind(kindBoard) == nil || len(m.Workloads) == 0 {
		return ""
	}
	return g.toggleBoards(m) + " and " + g.dropWorkload(m)
}

func isStoreModel(o objectModel) bool    { return o.ID.isStore() }
func isResourceModel(o objectModel) bool { return !o.ID.isStore() }

func (g *generator) dropStore(m *serviceModel) string { return g.dropObject(m, isStoreModel) }

func (g *generator) dropResource(m *serviceModel) string { return g.dropObject(m, isResourceModel) }

func (g *generator) dropPlannedBoard(m *serviceModel) string {
	return g.dropObject(m, func(o objectModel) bool { return o.ID.Kind == kindBoard })
}

// dropObject mostly renames, which leaves an object for later mutations.
func (g *generator) dropObject(m *serviceModel, matches func(objectModel) bool) string {
	obj := oneWhere(g.random, m.Objects, matches)
	if obj == nil {
		return ""
	}
	old := obj.ID
	if g.chance(70) {
		obj.ID.Name = g.newName("renamed")
		return fmt.Sprint("rename ", old, " to ", obj.ID.Name)
	}
	m.Objects = slices.DeleteFunc(m.Objects, func(o objectModel) bool { return o.ID == old })
	return fmt.Sprint("drop ", old)
}

func (g *generator) dropOwner(m *serviceModel) string {
	return oneOf(g.random, []mutation{(*generator).dropResource, (*generator).dropResource, (*generator).dropStore, (*generator).dropWorkload, (*generator).renameWebhook})(g, m)
}

func (g *generator) toggleStoreKey(m *serviceModel) string {
	obj := oneWhere(g.random, m.Objects, isStoreModel)
	if obj == nil {
		return ""
	}
	obj.Keys = toggling(obj.Keys, g.someField())
	return fmt.Sprint("set the keys ", obj.Keys, " in ", obj.ID)
}

func (g *generator) toggleResourceField(m *serviceModel) string {
	kind, field := g.someKind(m), g.someField()
	obj := oneWhere(g.random, m.Objects, func(o objectModel) bool { return o.ID.Kind == kind.Name })
	if obj == nil || kind.field(field) == nil {
		return ""
	}
	obj.Keys = toggling(obj.Keys, field)
	return fmt.Sprint("set the fields ", obj.Keys, " in ", obj.ID)
}

func (g *generator) renameClaim(m *serviceModel) string {
	old := m.Claims[0]
	m.Claims[0] = g.newName("data")
	for i, workload := range m.Workloads {
		if workload.Claim == old {
			m.Workloads[i].Claim = m.Claims[0]
		}
	}
	return "rename the claim " + old + " to " + m.Claims[0]
}

func (g *generator) renameWebhook(m *serviceModel) string {
	if m.Webhook == "" {
		return ""
	}
	m.Webhook = g.newName("webhook")
	return "rename the webhook to " + m.Webhook
}

func (g *generator) someWorkload(m *serviceModel) *workloadModel {
	return oneWhere(g.random, m.Workloads, func(workloadModel) bool { return true })
}

func (g *generator) addWorkload(m *serviceModel) string {
	added := workloadModel{Name: g.newName("dashboard"), Account: oneOf(g.random, []string{managerAccount, "default"}), Selector: g.newName("selector")}
	m.Workloads = append(m.Workloads, added)
	return "add the workload " + added.Name + " as " + added.Account
}

func (g *generator) dropWorkload(m *serviceModel) string {
	workload := g.someWorkload(m)
	if workload == nil {
		return ""
	}
	old := workload.Name
	if g.chance(40) {
		workload.Name = g.newName("workload")
		return "rename the workload " + old + " to " + workload.Name
	}
	m.Workloads = slices.DeleteFunc(m.Workloads, func(w workloadModel) bool { return w.Name == old })
	return "drop the workload " + old
}

func (g *generator) replaceWorkload(m *serviceModel) string {
	workload := g.someWorkload(m)
	if workload == nil {
		return ""
	}
	workload.Selector = g.newName("selector")
	return "change the selector of " + workload.Name
}

// changeRights changes one link between a workload and a kind: the account, the binding or the role.
func (g *generator) changeRights(m *serviceModel) string {
	switch workload := g.someWorkload(m); {
	case workload != nil && g.chance(33):
		workload.Account = excluding([]string{managerAccount, "default"}, workload.Account)[0]
		return "run " + workload.Name + " as " + workload.Account
	case g.chance(50):
		m.Unbound = !m.Unbound
		return fmt.Sprint("bind the role: ", !m.Unbound)
	}
	m.Updates = toggling(m.Updates, g.someKind(m).Name)
	return fmt.Sprint("let the role update ", m.Updates)
}

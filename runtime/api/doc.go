// Package api holds the spec and status fields that a provider's CRDs embed,
// and the names that tenants and operators see on them.
//
// +kubebuilder:object:generate=true
package api

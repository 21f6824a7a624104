# The defaults give the smallest service. The recorder's versions switch the rest on.
tag: "1"
# legacy adds a Secret for a later version to prune.
legacy: false
# palletVersions are the API versions of the kind Pallet. The first is the storage version.
palletVersions: []
palletWeight: true
hooks: false

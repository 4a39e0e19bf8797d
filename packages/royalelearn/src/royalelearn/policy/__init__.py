"""The neural network and its input and output types.

`input_encoders` feed `encoder`, whose output feeds the policy and value heads in `actor_critic`.

The attribute names of every `nn.Module` in this package are the weight keys of stored policies
and checkpoints. Renaming such an attribute makes those files unloadable.
"""
